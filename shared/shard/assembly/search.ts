// Finding the nodes nearest to `graph.query`: through the graph, or by scoring them all.
import { keyAt, keyOf, offer, push, replaceTop, scoreOfKey, sortHeap } from './heap'
import { graph, LIVE, NONE, PRESENT, setU32At, u32At } from './layout'
import { entryNode, levelOf, linkAt, linkCount, linksOf, nextFollower } from './nodes'
import { scoreFour, scoreNodes, touchNodes } from './scoring'

export const UNLIMITED: u32 = 0x7fffffff
const SCAN_BATCH: u32 = 512

/** Starts a traversal. A node has been seen in it when its byte of `visits` equals the mark. */
export function nextVisitMark(): u32 {
  if (graph.visitMark === 255) {
    memory.fill(graph.visits, 0, graph.capacity)
    graph.visitMark = 0
  }
  return ++graph.visitMark
}

function leadsAccepted(leader: u32, flags: usize, wanted: u32): bool {
  for (let node = nextFollower(leader); node !== NONE; node = nextFollower(node)) {
    if (load<u8>(flags + node) & wanted) return true
  }
  return false
}

/**
 * Best-first search of one level from the `seeds` keys in `graph.beam`. It steps on any node, but only one
 * whose byte in `flags` has a bit of `wanted` takes a place in the beam, so neither a filter nor removed
 * nodes can end it early. Leaves the beam as a heap and returns its size, or 0 once `workMax` is spent.
 */
function searchLevel(level: u32, seeds: u32, ef: u32, flags: usize, wanted: u32, workMax: u32): u32 {
  const beam = graph.beam
  const frontier = graph.frontier
  const visits = graph.visits
  const batch = graph.batch
  const scores = graph.batchScores
  const mark = nextVisitMark()
  const workBefore = graph.work
  let beamSize: u32 = 0
  let frontierSize: u32 = 0
  let floor = i64.MIN_VALUE

  let count = seeds
  for (let index: u32 = 0; index < seeds; index++) {
    const key = keyAt(beam, index)
    store<u8>(visits + u32(key), mark)
    setU32At(batch, index, u32(key))
    store<f32>(scores + index * 4, scoreOfKey(key))
  }

  while (true) {
    for (let index: u32 = 0; index < count; index++) {
      const node = u32At(batch, index)
      const key = keyOf(load<f32>(scores + index * 4), node)
      if (key <= floor) continue
      // Keys are inverted in the frontier, which must yield its best.
      if (frontierSize < graph.frontierMax) push(frontier, frontierSize++, ~key)
      if (load<u8>(flags + node) & wanted || leadsAccepted(node, flags, wanted)) {
        beamSize = offer(beam, beamSize, ef, key)
        if (beamSize === ef) floor = keyAt(beam, 0)
      }
    }

    if (frontierSize === 0) break
    const best = ~keyAt(frontier, 0)
    if (best < floor) break
    if (graph.work - workBefore > workMax) return 0
    frontierSize--
    replaceTop(frontier, frontierSize, keyAt(frontier, frontierSize))

    const links = linksOf(u32(best), level)
    const end = linkCount(links)
    count = 0
    for (let index: u32 = 0; index < end; index++) {
      const node = linkAt(links, index)
      setU32At(batch, count, node)
      count += u32(u32(load<u8>(visits + node)) !== mark)
      store<u8>(visits + node, mark)
    }
    touchNodes(batch, count)
    scoreNodes(graph.query, batch, count, scores)
  }
  return beamSize
}

/**
 * Walks down from the entry, and leaves seeds for `level` in the beam. Several paths are followed at
 * once: in clustered data, a single one often ends in the wrong cluster.
 */
function descendTo(level: u32, entry: u32, ef: u32): u32 {
  const width = min<u32>(1 + ef / 8, 256)
  setU32At(graph.batch, 0, entry)
  push(graph.beam, 0, keyOf(f32x4.extract_lane(scoreFour(graph.query, graph.batch, 1), 0), entry))
  let seeds: u32 = 1
  for (let above = levelOf(entry); above > level; above--) {
    seeds = searchLevel(above, seeds, width, graph.states, PRESENT, UNLIMITED)
  }
  return seeds
}

/** Leaves the nearest present nodes of a level in the beam, best first. There is always one. */
export function findNeighbours(level: u32, entry: u32, ef: u32): u32 {
  const count = searchLevel(level, descendTo(level, entry, ef), ef, graph.states, PRESENT, UNLIMITED)
  sortHeap(graph.beam, count)
  return count
}

function emitHit(index: u32, node: u32, score: f32): void {
  store<u32>(graph.transfer + index * 8, u32At(graph.labels, node))
  store<f32>(graph.transfer + index * 8, score, 4)
}

/** Scores the accepted followers of a leader into the heap `hits`, and returns its new size. */
function offerFollowers(leader: u32, flags: usize, hits: usize, size: u32, sizeMax: u32): u32 {
  let node = nextFollower(leader)
  while (node !== NONE) {
    let count: u32 = 0
    for (; node !== NONE && count < SCAN_BATCH; node = nextFollower(node)) {
      if (load<u8>(flags + node) & LIVE) setU32At(graph.batch, count++, node)
    }
    scoreNodes(graph.query, graph.batch, count, graph.batchScores)
    for (let index: u32 = 0; index < count; index++) {
      const key = keyOf(load<f32>(graph.batchScores + index * 4), u32At(graph.batch, index))
      size = offer(hits, size, sizeMax, key)
    }
  }
  return size
}

export function search(ef: u32, hitsMax: u32, filtered: bool, workMax: u32): u32 {
  const entry = entryNode()
  if (entry === NONE) return 0
  const flags = filtered ? graph.allowed : graph.states
  const leaders = searchLevel(0, descendTo(0, entry, ef), ef, flags, LIVE, workMax)

  const hits = graph.frontier
  let count: u32 = 0
  for (let index = leaders; index-- > 0; ) {
    const key = keyAt(graph.beam, index)
    if (load<u8>(flags + u32(key)) & LIVE) count = offer(hits, count, hitsMax, key)
    count = offerFollowers(u32(key), flags, hits, count, hitsMax)
  }
  sortHeap(hits, count)
  for (let index: u32 = 0; index < count; index++) {
    const key = keyAt(hits, index)
    emitHit(index, u32(key), scoreOfKey(key))
  }
  return count
}

let scanned: u32 = 0

export function scanPosition(): u32 {
  return scanned
}

export function scan(from: u32, filtered: bool, scoreFloor: f32): u32 {
  const flags = filtered ? graph.allowed : graph.states
  const batch = graph.batch
  let count: u32 = 0
  let first = from
  for (; first < graph.nodeEnd && count < SCAN_BATCH; first += 16) {
    // Shifting moves each byte's LIVE bit to its top, where `bitmask` collects it.
    let accepted = i8x16.bitmask(i16x8.shl(v128.load(flags + first), 7))
    for (; accepted !== 0; accepted &= accepted - 1) setU32At(batch, count++, first + ctz(accepted))
  }
  scanned = first < graph.nodeEnd ? first : NONE

  for (let index: u32 = 0; index < count; index += 16) {
    const size = min<u32>(16, count - index)
    if (filtered) touchNodes(batch + index * 4, size)
    scoreNodes(graph.query, batch + index * 4, size, graph.batchScores + index * 4)
  }
  let hits: u32 = 0
  for (let index: u32 = 0; index < count; index++) {
    const score = load<f32>(graph.batchScores + index * 4)
    if (score > scoreFloor) emitHit(hits++, u32At(batch, index), score)
  }
  return hits
}
