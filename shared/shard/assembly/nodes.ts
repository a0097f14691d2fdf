// A node's life: allocation, its link lists, its followers, removal.
import {
  BASE_LINKS_MAX,
  blockAddress,
  codesOf,
  DEAD,
  FOLLOWER,
  graph,
  LIVE,
  NONE,
  PRESENT,
  scaleAddress,
  setU32At,
  UPPER_LINKS_MAX,
  u32At,
} from './layout'

export function capacity(): u32 {
  return graph.capacity
}

export function nodeCount(): u32 {
  return graph.nodeCount
}

export function blockCount(): u32 {
  return graph.blockCount
}

export function deadCount(): u32 {
  return graph.deadCount
}

export function transferAddress(): usize {
  return graph.transfer
}

export function stateOf(node: u32): u32 {
  return load<u8>(graph.states + node)
}

export function setState(node: u32, state: u32): void {
  store<u8>(graph.states + node, state)
}

export function labelOf(node: u32): u32 {
  return stateOf(node) & PRESENT ? u32At(graph.labels, node) : NONE
}

/** A leader's first follower, or a follower's next one. */
export function nextFollower(node: u32): u32 {
  return u32At(graph.followers, node)
}

export function setNextFollower(node: u32, follower: u32): void {
  setU32At(graph.followers, node, follower)
}

/** A link list is a count, then that many nodes. */
export function linksOf(node: u32, level: u32): usize {
  if (level === 0) return scaleAddress(node) + 4
  let block = blockAddress(u32At(graph.uppers, node))
  for (let below: u32 = 1; below < level; below++) block = blockAddress(load<u32>(block))
  return block + 4
}

export function linkCount(links: usize): u32 {
  return load<u32>(links)
}

export function setLinkCount(links: usize, count: u32): void {
  store<u32>(links, count)
}

export function linkAt(links: usize, index: u32): u32 {
  return load<u32>(links + index * 4, 4)
}

export function setLinkAt(links: usize, index: u32, node: u32): void {
  store<u32>(links + index * 4, node, 4)
}

export function linksMaxOn(level: u32): u32 {
  return level === 0 ? BASE_LINKS_MAX : UPPER_LINKS_MAX
}

export function levelOf(node: u32): u32 {
  let level: u32 = 0
  for (let block = u32At(graph.uppers, node); block !== NONE; block = load<u32>(blockAddress(block))) level++
  return level
}

/** The caller has made sure that there is room, and fills in the codes and the scale. */
export function allocateNode(label: u32, state: u32): u32 {
  let node = graph.freeNode
  if (node === NONE) node = graph.nodeEnd++
  else graph.freeNode = nextFollower(node)
  graph.nodeCount++
  setState(node, state)
  setU32At(graph.labels, node, label)
  setU32At(graph.uppers, node, NONE)
  setNextFollower(node, NONE)
  setLinkCount(linksOf(node, 0), 0)
  return node
}

/** Gives a new node up to `level` empty upper link lists, and returns how many it got. */
export function raise(node: u32, level: u32): u32 {
  for (let reached: u32 = 0; reached < level; reached++) {
    let block = graph.freeBlock
    if (block !== NONE) graph.freeBlock = load<u32>(blockAddress(block))
    else if (graph.blockEnd < graph.blockCapacity) block = graph.blockEnd++
    else return reached
    graph.blockCount++
    store<u32>(blockAddress(block), u32At(graph.uppers, node))
    setLinkCount(blockAddress(block) + 4, 0)
    setU32At(graph.uppers, node, block)
  }
  return level
}

export function freeNode(node: u32): void {
  let block = u32At(graph.uppers, node)
  while (block !== NONE) {
    const above = load<u32>(blockAddress(block))
    store<u32>(blockAddress(block), graph.freeBlock)
    graph.freeBlock = block
    graph.blockCount--
    block = above
  }
  memory.fill(codesOf(node), 0, graph.recordBytes)
  setState(node, 0)
  setNextFollower(node, graph.freeNode)
  graph.freeNode = node
  graph.nodeCount--
  graph.deadCount--
}

export function reveal(node: u32): void {
  setState(node, (stateOf(node) & FOLLOWER) | LIVE)
}

/** A leader's links serve its followers too, so the first of them moves into its node. */
export function remove(node: u32): u32 {
  graph.deadCount++
  if (stateOf(node) & FOLLOWER) {
    setState(node, DEAD | FOLLOWER)
    return NONE
  }
  let heir = nextFollower(node)
  while (heir !== NONE && !(stateOf(heir) & PRESENT)) heir = nextFollower(heir)
  if (heir === NONE) {
    setState(node, DEAD)
    setNextFollower(node, NONE)
    return NONE
  }
  memory.copy(codesOf(node), codesOf(heir), graph.codeBytes + 4)
  setU32At(graph.labels, node, labelOf(heir))
  setState(node, stateOf(heir) & PRESENT)
  setNextFollower(node, nextFollower(heir))
  setState(heir, DEAD | FOLLOWER)
  setNextFollower(heir, NONE)
  return labelOf(node)
}

/** Where searches start: a present node on the highest level, or NONE if no node is present. */
export function entryNode(): u32 {
  if (graph.entry !== NONE && stateOf(graph.entry) & PRESENT) return graph.entry
  let entry = NONE
  let entryLevel: u32 = 0
  for (let node: u32 = 0; node < graph.nodeEnd; node++) {
    if (!(stateOf(node) & PRESENT) || stateOf(node) & FOLLOWER) continue
    const level = levelOf(node)
    if (entry !== NONE && level <= entryLevel) continue
    entry = node
    entryLevel = level
  }
  graph.entry = entry
  return entry
}

export function clearAllowed(): usize {
  memory.fill(graph.allowed, 0, graph.nodeEnd + 16)
  return graph.allowed
}
