/** Unsigned 0xffffffff, as it crosses the WASM boundary and as an `Int32Array` holds it. */
export const NONE = -1

/** The widest beam, and the most hits, of one graph search. */
export const BEAM_MAX = 4096

/**
 * The exports of `assembly/index.ts`. An instance holds one graph of nodes, and knows its owner's chunks
 * only as labels. Bulk data crosses in the transfer buffer, where a hit is a label and a float score.
 */
export interface GraphKernel {
  readonly memory: WebAssembly.Memory
  transferAddress(): number

  /** The memory that a graph needs, and the part of it that must be kept between calls. */
  bytesFor(dimension: number, capacity: number): number
  imageBytesFor(dimension: number, capacity: number): number
  capacityFor(nodeCount: number, blockCount: number): number
  create(dimension: number): void
  /** The memory must already hold `bytesFor` the new capacity. */
  grow(capacity: number): void
  capacity(): number
  /** Nodes that are not free, dead ones included. */
  nodeCount(): number
  deadCount(): number
  /** Link lists above level 0. */
  blockCount(): number

  /** Links the codes in the transfer buffer as a hidden node, and returns it. There must be room. */
  insert(label: number, scale: number): number
  reveal(node: number): void
  /** Returns the label of the follower that moved into `node`, or `NONE`. */
  remove(node: number): number
  /** `NONE` for a removed node. */
  labelOf(node: number): number
  /** Repairs links and frees dead nodes, until it has scored about `workMax` vectors. */
  sweep(workMax: number): void

  /** Takes the float query from the transfer buffer. */
  setQuery(): void
  /** Returns the address of a zero byte per node. Set it to 1 for those that a filtered search may return. */
  clearAllowed(): number
  /**
   * Leaves hits, best first, and returns their number: 0 if it gave up after `workMax` vectors.
   * `margin` decides the beam's width between `efMin` and `efMax`.
   */
  search(
    efMin: number,
    efMax: number,
    margin: number,
    hitsMax: number,
    filtered: boolean,
    workMax: number,
  ): number
  /** Scores a batch of nodes, leaves the hits above `scoreFloor` and returns their number. */
  scan(from: number, filtered: boolean, scoreFloor: number): number
  /** Where the last scan left off, or `NONE` at the end. */
  scanPosition(): number

  /** Prepares `writeNodes`, until the graph next changes. */
  startWriting(): void
  /** Leaves a 32-bit byte count and a batch of stored nodes. Returns where to go on, or `NONE`. */
  writeNodes(from: number): number
  readNodes(byteCount: number): void
}
