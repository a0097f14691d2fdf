// One memory holds one graph:
//
//   header | records | columns, one value per node | upper blocks ‖ scratch
//
// A record is all that a search needs of a node: codes, scale, and links on level 0. At 384 dimensions
// that is exactly eight cache lines. Everything before ‖ is the graph's image, and no state lives
// outside it, so an image can be copied to another instance and used there.

export const NONE: u32 = 0xffffffff

export const BASE_LINKS_MAX: u32 = 30
export const UPPER_LINKS_MAX: u32 = 14
export const LEVEL_MAX: u32 = 7
export const BEAM_MAX: u32 = 4096

/** A node's state is one of these, or zero for a free one. */
export const LIVE: u32 = 1
/** Linked like a live node, but never returned. */
export const HIDDEN: u32 = 2
/** Removed. Searches still step on it. */
export const DEAD: u32 = 4
/** Dead since before the current sweep began, which will free it. */
export const CONDEMNED: u32 = 8
/** Added to the state of a node that has no links, and hangs on a near-identical leader instead. */
export const FOLLOWER: u32 = 16
export const PRESENT: u32 = LIVE | HIDDEN
export const REMOVED: u32 = DEAD | CONDEMNED

export const TRANSFER_BYTES: u32 = 32768
const BLOCK_BYTES: u32 = 8 + UPPER_LINKS_MAX * 4
const FRONTIER_MAX: u32 = 16384
const RECORDS: usize = 320
/** Room for every link of every link of one node. */
const NEIGHBOURHOOD_MAX: u32 = 1024

@unmanaged
class Graph {
  dimension: u32
  codeBytes: u32
  recordBytes: u32
  capacity: u32
  /** One past the highest node ever used. */
  nodeEnd: u32
  /** Nodes that are not free, removed ones included. */
  nodeCount: u32
  deadCount: u32
  /** Free nodes are chained through the `followers` column. */
  freeNode: u32
  blockCapacity: u32
  blockEnd: u32
  blockCount: u32
  freeBlock: u32
  entry: u32
  random: u32
  visitMark: u32
  /** The next node that the sweep will repair, or NONE between sweeps. */
  sweepNode: u32
  /** How far down the sweep has freed nodes, or NONE while it is still repairing. */
  freeingNode: u32
  /** Vectors scored. The clock of a Worker stands still, so effort is counted in these. */
  work: u32

  states: usize
  visits: usize
  labels: usize
  followers: usize
  uppers: usize
  ranks: usize
  blocks: usize

  query: usize
  linkOwner: usize
  linkCandidate: usize
  batch: usize
  batchScores: usize
  linkScores: usize
  pruned: usize
  allowed: usize
  frontier: usize
  frontierMax: u32
  beam: usize
  transfer: usize
}

export const graph = changetype<Graph>(16)

let cursor: usize = 0
let imageEnd: usize = 0

function take(bytes: u32): usize {
  const address = cursor
  cursor = (cursor + bytes + 63) & ~63
  return address
}

function codeBytesFor(dimension: u32): u32 {
  return (dimension + 15) & ~15
}

function recordBytesFor(dimension: u32): u32 {
  return codeBytesFor(dimension) + 8 + BASE_LINKS_MAX * 4
}

/** Nodes need a fifteenth of a block each on average. When blocks run out, a node stays lower. */
function blockCapacityFor(capacity: u32): u32 {
  return capacity / 13 + 2
}

/** The least capacity that holds these nodes and blocks. */
export function capacityFor(nodeCount: u32, blockCount: u32): u32 {
  return max(nodeCount, blockCount > 2 ? (blockCount - 2) * 13 : 0)
}

/** Writes the addresses for a capacity into `plan`, and leaves `cursor` at the end of the scratch. */
function arrange(plan: Graph, dimension: u32, capacity: u32): void {
  const widenedBytes = 2 * codeBytesFor(dimension) + 16
  cursor = RECORDS
  take(capacity * recordBytesFor(dimension))
  plan.states = take(capacity + 16)
  plan.visits = take(capacity)
  plan.labels = take(capacity * 4)
  plan.followers = take(capacity * 4)
  plan.uppers = take(capacity * 4)
  plan.ranks = take(capacity / 4 + 4)
  plan.blocks = take(blockCapacityFor(capacity) * BLOCK_BYTES)
  imageEnd = cursor

  plan.query = take(widenedBytes)
  plan.linkOwner = take(widenedBytes)
  plan.linkCandidate = take(widenedBytes)
  plan.batch = take((NEIGHBOURHOOD_MAX + 4) * 4)
  plan.batchScores = take((NEIGHBOURHOOD_MAX + 4) * 4)
  plan.linkScores = take((BASE_LINKS_MAX + 4) * 4)
  plan.pruned = take((BASE_LINKS_MAX + 1) * 8)
  plan.allowed = take(capacity + 16)
  plan.frontierMax = min(capacity + 1, FRONTIER_MAX)
  plan.frontier = take(plan.frontierMax * 8)
  plan.beam = take((min(capacity, BEAM_MAX) + 1) * 8)
  plan.transfer = take(TRANSFER_BYTES + 4 * codeBytesFor(dimension) + 1024)
}

/** Takes the addresses of a layout that is only being measured. It lies between the header and the records. */
const discarded = changetype<Graph>(RECORDS - offsetof<Graph>())

export function bytesFor(dimension: u32, capacity: u32): usize {
  arrange(discarded, dimension, capacity)
  return cursor
}

export function imageBytesFor(dimension: u32, capacity: u32): usize {
  arrange(discarded, dimension, capacity)
  return imageEnd
}

export function create(dimension: u32): void {
  memory.fill(0, 0, RECORDS)
  graph.dimension = dimension
  graph.codeBytes = codeBytesFor(dimension)
  graph.recordBytes = recordBytesFor(dimension)
  graph.freeNode = NONE
  graph.freeBlock = NONE
  graph.entry = NONE
  graph.sweepNode = NONE
  graph.random = 0x9e3779b9
  arrange(graph, dimension, 0)
}

/** Records stay where they are. The columns behind them move up, the last one first. */
export function grow(capacity: u32): void {
  const states = graph.states
  const labels = graph.labels
  const followers = graph.followers
  const uppers = graph.uppers
  const blocks = graph.blocks
  const end = graph.nodeEnd
  arrange(graph, graph.dimension, capacity)
  graph.capacity = capacity
  graph.blockCapacity = blockCapacityFor(capacity)
  memory.copy(graph.blocks, blocks, graph.blockEnd * BLOCK_BYTES)
  memory.copy(graph.uppers, uppers, end * 4)
  memory.copy(graph.followers, followers, end * 4)
  memory.copy(graph.labels, labels, end * 4)
  memory.copy(graph.states, states, end)
  memory.fill(graph.states + end, 0, capacity + 16 - end)
  memory.fill(graph.visits, 0, capacity)
}

export function codesOf(node: u32): usize {
  return RECORDS + node * graph.recordBytes
}

export function scaleAddress(node: u32): usize {
  return codesOf(node) + graph.codeBytes
}

/** A block is the number of the block for the next level up, then a link list. */
export function blockAddress(block: u32): usize {
  return graph.blocks + block * BLOCK_BYTES
}

export function u32At(array: usize, index: u32): u32 {
  return load<u32>(array + index * 4)
}

export function setU32At(array: usize, index: u32, value: u32): void {
  store<u32>(array + index * 4, value)
}
