// Choosing a node's links. To HNSW's rule this adds two of our own:
//
// Anchors. A node's first link on level 0 is its anchor, a near neighbour that may never drop its link
// back. Without that, an outlier loses every incoming link to closer rivals and cannot be found.
//
// Followers. A crowd of near-identical vectors would fill every beam that enters it, and link only to
// itself. So past the first few, they stay out of the graph and hang on a leader, with which they are scored.
import { insertRanked, keyAt, keyOf, scoreOfKey } from './keys'
import { codesOf, FOLLOWER, graph, HIDDEN, LEVEL_MAX, NONE, scaleAddress, setU32At, u32At } from './layout'
import {
  allocateNode,
  entryNode,
  levelOf,
  linkAt,
  linkCount,
  linksMaxOn,
  linksOf,
  nextFollower,
  raise,
  setLinkAt,
  setLinkCount,
  setNextFollower,
  setState,
} from './nodes'
import { scoreFour, scoreNodes, touchNodes, widen } from './scoring'
import { findNeighbours } from './search'

/** The beam that looks for a new node's neighbours. Build time is about proportional to it. */
export const EF_CONSTRUCTION: u32 = 128
/** HNSW's M: the links that a new node chooses. The rest of its list is for those that choose it. */
export const CHOSEN_LINKS_MAX: u32 = 20
const LINKS_MIN: u32 = 12
const CROWD_COSINE: f32 = 0.97
const CROWD_SIZE: u32 = 4

/** Each level holds a sixteenth of the one below. The generator is seeded, so builds repeat. */
function randomLevel(): u32 {
  let bits = graph.random
  bits ^= bits << 13
  bits ^= bits >> 17
  bits ^= bits << 5
  graph.random = bits
  return min(clz(bits * 0x2545f491) / 4, LEVEL_MAX)
}

function indexOfLink(links: usize, node: u32): u32 {
  const count = linkCount(links)
  for (let index: u32 = 0; index < count; index++) if (linkAt(links, index) === node) return index
  return NONE
}

function isAnchoredAt(node: u32, anchor: u32): bool {
  const links = linksOf(node, 0)
  return linkCount(links) > 0 && linkAt(links, 0) === anchor
}

/** Appends to a list whose scores against its owner are in `graph.linkScores`. */
function appendScored(links: usize, key: i64): void {
  const count = linkCount(links)
  setLinkAt(links, count, u32(key))
  store<f32>(graph.linkScores + count * 4, scoreOfKey(key))
  setLinkCount(links, count + 1)
}

/** HNSW's rule: a link adds nothing if a shorter one already ends nearer to its target. */
function isShadowed(links: usize, key: i64): bool {
  const count = linkCount(links)
  const score = f32x4.splat(scoreOfKey(key))
  widen(u32(key), graph.linkCandidate)
  for (let index: u32 = 0; index < count; index += 4) {
    const nearer = f32x4.gt(scoreFour(graph.linkCandidate, links + 4 + index * 4, count - index), score)
    const shorter = f32x4.ge(v128.load(graph.linkScores + index * 4), score)
    if (i32x4.bitmask(v128.and(nearer, shorter)) & ((1 << min<u32>(4, count - index)) - 1)) return true
  }
  return false
}

/** Adds the `candidates`, best first, that lead somewhere new. */
function appendDiverse(owner: u32, links: usize, candidates: usize, count: u32, linksMax: u32): void {
  for (let index: u32 = 0; index < count && linkCount(links) < linksMax; index++) {
    const key = keyAt(candidates, index)
    if (u32(key) === owner || indexOfLink(links, u32(key)) !== NONE) continue
    if (!isShadowed(links, key)) appendScored(links, key)
  }
  // One central node can shadow every other, and cannot link back to all who choose it.
  for (let index: u32 = 0; index < count && linkCount(links) < min(linksMax, LINKS_MIN); index++) {
    const key = keyAt(candidates, index)
    if (u32(key) !== owner && indexOfLink(links, u32(key)) === NONE) appendScored(links, key)
  }
}

/** Offers `owner` a link to `node`, choosing afresh if its list is full. Returns whether it has one now. */
function linkBack(owner: u32, node: u32, level: u32): bool {
  const links = linksOf(owner, level)
  const count = linkCount(links)
  const linksMax = linksMaxOn(level)
  if (indexOfLink(links, node) !== NONE) return true
  if (count < linksMax) {
    setLinkAt(links, count, node)
    setLinkCount(links, count + 1)
    return true
  }

  const rivals = graph.batch
  memory.copy(rivals, links + 4, count * 4)
  setU32At(rivals, count, node)
  touchNodes(rivals, count)
  widen(owner, graph.linkOwner)
  scoreNodes(graph.linkOwner, rivals, count + 1, graph.batchScores)
  setLinkCount(links, 0)
  let optional: u32 = 0
  for (let index: u32 = 0; index <= count; index++) {
    const rival = u32At(rivals, index)
    const key = keyOf(load<f32>(graph.batchScores + index * 4), rival)
    const required = level === 0 && (index === 0 || isAnchoredAt(rival, owner))
    if (required && linkCount(links) < linksMax) appendScored(links, key)
    else optional = insertRanked(graph.pruned, optional, count + 1, key)
  }
  appendDiverse(owner, links, graph.pruned, optional, linksMax)
  return indexOfLink(links, node) !== NONE
}

/** Makes the nearest of the beam's `count` nodes that has room for it the anchor of `node`. */
export function anchor(node: u32, count: u32): void {
  const links = linksOf(node, 0)
  for (let index: u32 = 0; index < count; index++) {
    const candidate = u32(keyAt(graph.beam, index))
    if (candidate === node) continue
    const size = linkCount(links)
    const former = linkAt(links, 0)
    const place = min(indexOfLink(links, candidate), size)
    // The candidate sees the claim in first place when it decides what to keep.
    setLinkAt(links, place, former)
    setLinkAt(links, 0, candidate)
    setLinkCount(links, max(size, place + 1))
    if (linkBack(candidate, node, 0)) return
    setLinkAt(links, place, candidate)
    setLinkAt(links, 0, former)
    setLinkCount(links, size)
  }
}

/** Links `node`, which is also the query, both ways with the useful ones of the beam's `count` nodes. */
export function connect(node: u32, level: u32, count: u32, linksMax: u32): void {
  const links = linksOf(node, level)
  const before = linkCount(links)
  scoreNodes(graph.query, links + 4, before, graph.linkScores)
  appendDiverse(node, links, graph.beam, count, min(linksMax, linksMaxOn(level)))
  for (let index = before; index < linkCount(links); index++) linkBack(linkAt(links, index), node, level)
}

/** Makes `node` a follower if the beam's best are a crowd, or the leader of one. */
function joinCrowd(node: u32, count: u32): bool {
  for (let index: u32 = 0; index < count; index++) {
    const key = keyAt(graph.beam, index)
    if (scoreOfKey(key) < CROWD_COSINE) return false
    if (index + 1 < CROWD_SIZE && nextFollower(u32(key)) === NONE) continue
    setState(node, HIDDEN | FOLLOWER)
    setNextFollower(node, nextFollower(u32(key)))
    setNextFollower(u32(key), node)
    return true
  }
  return false
}

export function insert(label: u32, scale: f32): u32 {
  const entry = entryNode()
  const node = allocateNode(label, HIDDEN)
  memory.copy(codesOf(node), graph.transfer, graph.dimension)
  memory.fill(codesOf(node) + graph.dimension, 0, graph.codeBytes - graph.dimension)
  store<f32>(scaleAddress(node), scale)
  if (entry === NONE) {
    graph.entry = node
    return node
  }

  widen(node, graph.query)
  const count = findNeighbours(0, entry, EF_CONSTRUCTION)
  if (joinCrowd(node, count)) return node
  anchor(node, count)
  connect(node, 0, count, CHOSEN_LINKS_MAX)

  const top = raise(node, randomLevel())
  const entryTop = levelOf(entry)
  for (let level: u32 = 1; level <= min(top, entryTop); level++) {
    connect(node, level, findNeighbours(level, entry, EF_CONSTRUCTION), CHOSEN_LINKS_MAX)
  }
  if (top > entryTop) graph.entry = node
  return node
}
