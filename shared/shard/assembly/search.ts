// Finding the nodes nearest to `graph.query`: through the graph, or by scoring them all.
import { insertRanked, keyAt, keyOf, push, replaceTop, scoreOfKey, setKeyAt } from './keys'
import { graph, LIVE, NONE, PRESENT, setU32At, u32At } from './layout'
import { entryNode, levelOf, linkAt, linkCount, linksOf, nextFollower } from './nodes'
import { scoreFour, scoreNodes, touchNodes } from './scoring'

export const UNLIMITED: u32 = 0x7fffffff
const MARGIN_RANK: u32 = 10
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

/** The beam holds at least `beamMin` nodes and at most `beamMax`. Between the two, its margin decides. */
let beamMin: u32 = 0
let beamMax: u32 = 0
let beamMargin: f32 = 0

function setBeam(least: u32, most: u32, margin: f32): void {
  beamMin = least
  beamMax = most
  beamMargin = margin
}

/**
 * The key below which nothing is worth exploring. Nodes count while their distance is within the margin of
 * the tenth best's, so a query with clear winners ends early, and one among many near-ties goes on.
 */
function floorOf(beam: usize, size: u32): i64 {
  if (size < beamMin) return i64.MIN_VALUE
  const distance = f32(1) - scoreOfKey(keyAt(beam, min(beamMin, MARGIN_RANK) - 1))
  const floor = min(keyAt(beam, beamMin - 1), keyOf(f32(1) - distance * (beamMargin + 1), 0))
  return size === beamMax ? max(floor, keyAt(beam, size - 1)) : floor
}

/**
 * Best-first search of one level from the `seeds` keys in `graph.beam`. It steps on any node, but only one
 * whose byte in `flags` has a bit of `wanted` takes a place in the beam, so neither a filter nor removed
 * nodes can end it early. Leaves the beam best first and returns its size, or 0 once `workMax` is spent.
 */
function searchLevel(level: u32, seeds: u32, flags: usize, wanted: u32, workMax: u32): u32 {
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
        beamSize = insertRanked(beam, beamSize, beamMax, key)
        floor = floorOf(beam, beamSize)
        while (keyAt(beam, beamSize - 1) < floor) beamSize--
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
  setBeam(width, width, 0)
  setU32At(graph.batch, 0, entry)
  setKeyAt(graph.beam, 0, keyOf(f32x4.extract_lane(scoreFour(graph.query, graph.batch, 1), 0), entry))
  let seeds: u32 = 1
  for (let above = levelOf(entry); above > level; above--) {
    seeds = searchLevel(above, seeds, graph.states, PRESENT, UNLIMITED)
  }
  return seeds
}

/** Leaves the nearest present nodes of a level in the beam, best first. There is always one. */
export function findNeighbours(level: u32, entry: u32, ef: u32): u32 {
  const seeds = descendTo(level, entry, ef)
  setBeam(ef, ef, 0)
  return searchLevel(level, seeds, graph.states, PRESENT, UNLIMITED)
}

function emitHit(index: u32, node: u32, score: f32): void {
  store<u32>(graph.transfer + index * 8, u32At(graph.labels, node))
  store<f32>(graph.transfer + index * 8, score, 4)
}

/** Scores the accepted followers of a leader into the ranked `hits`, and returns its new size. */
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
      size = insertRanked(hits, size, sizeMax, key)
    }
  }
  return size
}

export function search(efMin: u32, efMax: u32, margin: f32, hitsMax: u32, filtered: bool, workMax: u32): u32 {
  const entry = entryNode()
  if (entry === NONE) return 0
  const flags = filtered ? graph.allowed : graph.states
  const seeds = descendTo(0, entry, efMin)
  setBeam(efMin, efMax, margin)
  const leaders = searchLevel(0, seeds, flags, LIVE, workMax)

  const hits = graph.frontier
  let count: u32 = 0
  for (let index: u32 = 0; index < leaders; index++) {
    const key = keyAt(graph.beam, index)
    if (load<u8>(flags + u32(key)) & LIVE) count = insertRanked(hits, count, hitsMax, key)
    count = offerFollowers(u32(key), flags, hits, count, hitsMax)
  }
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
