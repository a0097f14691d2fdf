// Turning removed nodes into free ones. Nothing records who links to a node, so a sweep visits every
// node, a slice at a time, and replaces its links to removed ones. No new link ever goes to a removed
// node: when the sweep ends, those that were dead at its start are unreachable, and are freed.
import { insertRanked, keyOf } from './keys'
import { CONDEMNED, DEAD, FOLLOWER, graph, NONE, PRESENT, REMOVED, setU32At, u32At } from './layout'
import { anchor, CHOSEN_LINKS_MAX, connect, EF_CONSTRUCTION } from './linking'
import {
  entryNode,
  freeNode,
  levelOf,
  linkAt,
  linkCount,
  linksOf,
  nextFollower,
  setLinkAt,
  setLinkCount,
  setNextFollower,
  setState,
  stateOf,
} from './nodes'
import { scoreNodes, touchNodes, widen } from './scoring'
import { findNeighbours, nextVisitMark } from './search'

/** With fewer candidates than this nearby, most of the neighbourhood is gone, and the graph is searched. */
const NEARBY_MIN: u32 = 8

function countLinksIn(links: usize, states: u32): u32 {
  let count: u32 = 0
  for (let index: u32 = 0; index < linkCount(links); index++) {
    count += u32((stateOf(linkAt(links, index)) & states) !== 0)
  }
  return count
}

function dropLinksIn(links: usize, states: u32): void {
  let kept: u32 = 0
  for (let index: u32 = 0; index < linkCount(links); index++) {
    const link = linkAt(links, index)
    if (!(stateOf(link) & states)) setLinkAt(links, kept++, link)
  }
  setLinkCount(links, kept)
}

function collectPresent(node: u32, mark: u32, count: u32): u32 {
  if (!(stateOf(node) & PRESENT) || u32(load<u8>(graph.visits + node)) === mark) return count
  store<u8>(graph.visits + node, mark)
  setU32At(graph.batch, count, node)
  return count + 1
}

/** Leaves in the beam, best first, a node's surviving links and the nodes that its removed links led to. */
function findNearby(node: u32, level: u32): u32 {
  const links = linksOf(node, level)
  const mark = nextVisitMark()
  store<u8>(graph.visits + node, mark)
  let count: u32 = 0
  for (let index: u32 = 0; index < linkCount(links); index++) {
    const link = linkAt(links, index)
    count = collectPresent(link, mark, count)
    if (stateOf(link) & PRESENT) continue
    const onward = linksOf(link, level)
    for (let step: u32 = 0; step < linkCount(onward); step++) {
      count = collectPresent(linkAt(onward, step), mark, count)
    }
  }
  touchNodes(graph.batch, count)
  scoreNodes(graph.query, graph.batch, count, graph.batchScores)
  let size: u32 = 0
  for (let index: u32 = 0; index < count; index++) {
    const key = keyOf(load<f32>(graph.batchScores + index * 4), u32At(graph.batch, index))
    size = insertRanked(graph.beam, size, EF_CONSTRUCTION, key)
  }
  return size
}

function repairLinks(node: u32, level: u32): void {
  const links = linksOf(node, level)
  const lost = countLinksIn(links, REMOVED)
  if (lost === 0) return
  const before = linkCount(links)
  const anchorLost = level === 0 && (stateOf(linkAt(links, 0)) & REMOVED) !== 0
  widen(node, graph.query)
  let count: u32 = lost * 2 > before ? 0 : findNearby(node, level)
  const searched = count < NEARBY_MIN
  if (searched) count = findNeighbours(level, entryNode(), EF_CONSTRUCTION)
  dropLinksIn(links, REMOVED)
  if (anchorLost) anchor(node, count)
  connect(node, level, count, searched ? max(before, CHOSEN_LINKS_MAX) : before)
}

function dropRemovedFollowers(leader: u32): void {
  let last = leader
  for (let node = nextFollower(leader); node !== NONE; node = nextFollower(node)) {
    graph.work++
    if (stateOf(node) & REMOVED) continue
    setNextFollower(last, node)
    last = node
  }
  setNextFollower(last, NONE)
}

function repair(node: u32): void {
  const state = stateOf(node)
  graph.work++
  if (!(state & (PRESENT | DEAD)) || state & FOLLOWER) return
  dropRemovedFollowers(node)
  const top = levelOf(node)
  for (let level: u32 = 0; level <= top; level++) {
    if (state & DEAD) dropLinksIn(linksOf(node, level), CONDEMNED)
    else repairLinks(node, level)
  }
}

function condemnDead(): void {
  for (let node: u32 = 0; node < graph.nodeEnd; node++) {
    if (stateOf(node) & DEAD) setState(node, stateOf(node) ^ REMOVED)
  }
}

export function sweep(workMax: u32): void {
  if (graph.sweepNode === NONE) {
    if (graph.deadCount === 0) return
    condemnDead()
    graph.sweepNode = 0
    graph.freeingNode = NONE
  }
  const workBefore = graph.work
  if (graph.freeingNode === NONE) {
    while (graph.sweepNode < graph.nodeEnd) {
      if (graph.work - workBefore >= workMax) return
      repair(graph.sweepNode++)
    }
    // The entry must not be left on a node that is about to be reused.
    entryNode()
    graph.freeingNode = graph.nodeEnd
  }
  // Downwards, so that the lowest nodes are reused first.
  while (graph.freeingNode > 0) {
    if (graph.work - workBefore >= workMax) return
    const node = --graph.freeingNode
    if (!(stateOf(node) & CONDEMNED)) continue
    freeNode(node)
    graph.work += 2
  }
  graph.sweepNode = NONE
}
