import { PageReader } from './page-reader.ts'
import { PageWriter } from './page-writer.ts'
import { MEMBERS_MAX, REMOVED, Segment } from './segment.ts'

/** About the input that one slice reads. Each term counts as `TERM_WORK_BYTES` more than its postings. */
export const SLICE_BYTES = 32 * 1024
export const TERM_WORK_BYTES = 24

/** A merge holds its output beside its inputs, so this bounds the passing memory. Each segment repeats common terms. */
const MERGED_BYTES_MAX = 6 * 1024 * 1024

/** Segments are merged when this many are within this factor in size. */
const TIER_FACTOR = 4
const SMALLEST_TIER_BYTES = 2048

/** Past this share of removed members, a segment is rewritten without them. */
const REMOVED_SHARE_MAX = 0.15

/** The segments most worth merging now, if any. `thorough` joins all small ones, since each costs a query its lookups. */
export function chooseMerge(segments: readonly Segment[], thorough = false): Segment[] | undefined {
  const tiers = new Map<number, Segment[]>()
  for (const segment of segments.toSorted((a, b) => a.bytes - b.bytes)) {
    if (segment.bytes > MERGED_BYTES_MAX / 2 || segment.memberCount > MEMBERS_MAX / 2) continue
    const tier = Math.max(
      0,
      Math.floor(Math.log(segment.bytes / SMALLEST_TIER_BYTES) / Math.log(TIER_FACTOR)),
    )
    const peers = [...(tiers.get(tier) ?? []), segment]
    if (!fitTogether(peers)) return peers.slice(0, -1)
    if (peers.length === TIER_FACTOR) return peers
    tiers.set(tier, peers)
  }
  const wasteful = segments.find(
    (segment) => segment.removedCount > REMOVED_SHARE_MAX * segment.roster.length,
  )
  const small = [...tiers.values()].flat()
  while (!fitTogether(small)) small.pop()
  return wasteful ? [wasteful] : thorough && small.length > 1 ? small : undefined
}

function fitTogether(segments: readonly Segment[]): boolean {
  const bytes = segments.reduce((sum, segment) => sum + segment.bytes, 0)
  const members = segments.reduce((sum, segment) => sum + segment.memberCount, 0)
  return bytes <= MERGED_BYTES_MAX && members <= MEMBERS_MAX
}

/** Rewrites segments as one, without the members that were removed before it began. The inputs keep serving. */
export class Merge {
  readonly inputs: readonly Segment[]
  readonly output: Segment

  /** For each input, its members' ordinals in the output. */
  readonly #renumberings: Int32Array[]

  constructor(inputs: readonly Segment[]) {
    this.inputs = inputs
    let count = 0
    this.#renumberings = inputs.map(({ roster }) =>
      roster.map((entry) => (entry === REMOVED ? REMOVED : count++)),
    )
    this.output = new Segment(new Int32Array(count))
    this.refreshRoster()
  }

  get bytes(): number {
    return this.#renumberings.reduce((sum, ordinals) => sum + ordinals.byteLength, this.output.bytes)
  }

  /** Carries over what has happened to the members since the merge began. */
  refreshRoster(): void {
    const { output } = this
    output.removedCount = 0
    for (const [input, { roster }] of this.inputs.entries()) {
      const ordinals = this.#renumberings[input]
      for (let old = 0; old < roster.length; old++) {
        if (ordinals[old] === REMOVED) continue
        output.roster[ordinals[old]] = roster[old]
        if (roster[old] === REMOVED) output.removedCount++
      }
    }
  }

  /** Yields after each slice of work: an output page, or null if none has filled. */
  *slices(): Generator<Uint8Array | null, void> {
    const sources = this.inputs.flatMap(({ pages }, input) =>
      pages.length > 0 ? [{ reader: new PageReader(pages), ordinals: this.#renumberings[input] }] : [],
    )
    const writer = new PageWriter()
    while (sources.some(({ reader }) => !reader.done)) {
      mergeSlice(sources, writer)
      yield writer.isFull ? writer.takePage() : null
    }
    if (!writer.isEmpty) yield writer.takePage()
  }
}

interface Source {
  reader: PageReader
  ordinals: Int32Array
}

function mergeSlice(sources: readonly Source[], writer: PageWriter): void {
  // The first `count` of these are at the lowest term, in the order of their ordinals.
  const lowest = [...sources]
  for (let workBytes = 0; workBytes < SLICE_BYTES && !writer.isFull; ) {
    let count = 0
    for (const source of sources) {
      if (source.reader.done) continue
      const order = count === 0 ? 0 : source.reader.term.compare(lowest[0].reader.term)
      if (order < 0) count = 0
      if (order <= 0) lowest[count++] = source
    }
    if (count === 0) return
    for (let index = 0; index < count; index++) {
      const { reader, ordinals } = lowest[index]
      workBytes += TERM_WORK_BYTES + reader.term.length + reader.postingsBytes
      reader.readPostings(ordinals, writer)
    }
    writer.endTerm(lowest[0].reader.term)
    for (let index = 0; index < count; index++) lowest[index].reader.next()
  }
}
