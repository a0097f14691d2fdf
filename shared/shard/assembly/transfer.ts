// The stored form of the graph, which is independent of the layout in memory. Free nodes are left out
// and the others renumbered, so a graph always loads at its smallest. A node is, in little-endian:
//
//   state u8 | level u8 | label u32 | next follower u32 | scale f32 | codes | per level: count u8, links u32…
import {
  codesOf,
  DEAD,
  FOLLOWER,
  graph,
  NONE,
  REMOVED,
  scaleAddress,
  setU32At,
  TRANSFER_BYTES,
  u32At,
} from './layout'
import {
  allocateNode,
  labelOf,
  levelOf,
  linkAt,
  linkCount,
  linksOf,
  nextFollower,
  raise,
  setLinkAt,
  setLinkCount,
  setNextFollower,
  stateOf,
} from './nodes'

const NODE_HEAD_BYTES: u32 = 14

/** One bit for each node in use, of the 16 from `first`. */
function usedBits(first: u32): u32 {
  return i8x16.bitmask(i8x16.ne(v128.load(graph.states + first), i8x16.splat(0)))
}

function renumbered(node: u32): u32 {
  if (node === NONE) return NONE
  return u32At(graph.ranks, node / 16) + popcnt(usedBits(node & ~15) & ((1 << (node & 15)) - 1))
}

export function startWriting(): void {
  let used: u32 = 0
  for (let first: u32 = 0; first < graph.nodeEnd; first += 16) {
    setU32At(graph.ranks, first / 16, used)
    used += popcnt(usedBits(first))
  }
}

function writeNode(node: u32, start: usize): usize {
  const state = stateOf(node)
  const top = levelOf(node)
  // A removed follower may still name one that is free by now. Only chains from leaders are kept up.
  const follower = state & REMOVED ? NONE : nextPresentFollower(node)
  store<u8>(start, state & REMOVED ? (state & FOLLOWER) | DEAD : state)
  store<u8>(start, top, 1)
  store<u32>(start, labelOf(node), 2)
  store<u32>(start, renumbered(follower), 6)
  store<f32>(start, load<f32>(scaleAddress(node)), 10)
  memory.copy(start + NODE_HEAD_BYTES, codesOf(node), graph.dimension)
  let at = start + NODE_HEAD_BYTES + graph.dimension
  for (let level: u32 = 0; level <= top; level++) {
    const links = linksOf(node, level)
    const countAddress = at++
    let count: u32 = 0
    for (let index: u32 = 0; index < linkCount(links); index++) {
      // While a sweep frees nodes, the condemned ones that remain still link to those that are gone.
      if (stateOf(linkAt(links, index)) !== 0) setU32At(at, count++, renumbered(linkAt(links, index)))
    }
    store<u8>(countAddress, count)
    at += count * 4
  }
  return at
}

function nextPresentFollower(node: u32): u32 {
  let follower = nextFollower(node)
  while (follower !== NONE && stateOf(follower) & REMOVED) follower = nextFollower(follower)
  return follower
}

export function writeNodes(from: u32): u32 {
  const start = graph.transfer + 4
  let at = start
  let node = from
  for (; node < graph.nodeEnd && at - start < TRANSFER_BYTES; node++) {
    if (stateOf(node) !== 0) at = writeNode(node, at)
  }
  store<u32>(graph.transfer, at - start)
  return node < graph.nodeEnd ? node : NONE
}

function readNode(start: usize): usize {
  const state: u32 = load<u8>(start)
  const top: u32 = load<u8>(start, 1)
  const node = allocateNode(load<u32>(start, 2), state)
  if (state & DEAD) graph.deadCount++
  setNextFollower(node, load<u32>(start, 6))
  store<f32>(scaleAddress(node), load<f32>(start, 10))
  memory.copy(codesOf(node), start + NODE_HEAD_BYTES, graph.dimension)
  memory.fill(codesOf(node) + graph.dimension, 0, graph.codeBytes - graph.dimension)
  raise(node, top)
  let at = start + NODE_HEAD_BYTES + graph.dimension
  for (let level: u32 = 0; level <= top; level++) {
    const links = linksOf(node, level)
    const count: u32 = load<u8>(at++)
    setLinkCount(links, count)
    for (let index: u32 = 0; index < count; index++) setLinkAt(links, index, u32At(at, index))
    at += count * 4
  }
  return at
}

export function readNodes(byteCount: u32): void {
  const end = graph.transfer + byteCount
  for (let at = graph.transfer; at < end; ) at = readNode(at)
  graph.random = (graph.random ^ graph.nodeCount) | 1
}
