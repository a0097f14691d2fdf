import { REMOVED, type Segment, slotOfEntry } from './segment.ts'

/** A shorter list is read whole sooner than its blocks could be found. */
const BLOCKED_BYTES_MIN = 512
export const BLOCK_POSTINGS = 32
/** For each block: its last ordinal, the offset of its end, its largest frequency and its shortest member's length. */
export const BLOCK_FIELDS = 4

/** One term's postings in one segment: `page[start..end)`, as `page-writer.ts` describes them. */
export interface PostingList {
  term: string
  segment: Segment
  page: Uint8Array
  start: number
  end: number
}

/** What is learnt of a long list at its first use. It is not stored, so only the terms that are asked for pay. */
export interface ListSummary {
  blocks: Int32Array
  frequencyMax: number
  lengthMin: number
  visibleCount: number
  /** The segment's revision at which `visibleCount` was counted. */
  revision: number
}

/** Where `decode` leaves its postings. A search never yields, so all indexes of an isolate share it. */
export const decoded = { ordinals: new Uint16Array(65_536), frequencies: new Uint16Array(65_536), end: 0 }

/** Decodes at most `countMax` postings from `from`, which follow `ordinal`, and returns how many. */
export function decode({ page, end }: PostingList, from: number, ordinal: number, countMax: number): number {
  const { ordinals, frequencies } = decoded
  let count = 0
  let offset = from
  for (let last = ordinal; offset < end && count < countMax; count++) {
    // Whether a number goes on, and whether a frequency follows, is as good as random. So neither is a branch.
    const first = page[offset]
    const second = page[offset + 1] & -(first >>> 7)
    let code = (first & 0x7f) | ((second & 0x7f) << 7)
    offset += 1 + (first >>> 7)
    if (second > 0x7f) code |= page[offset++] << 14
    let frequency = 1 + ((page[offset] - 1) & -(code & 1))
    offset += code & 1
    // BM25 cannot tell 127 repeats from more.
    if (frequency > 0x7f) for (frequency = 0x7f; page[offset++] > 0x7f; );
    last += code >>> 1
    ordinals[count] = last
    frequencies[count] = frequency
  }
  decoded.end = offset
  return count
}

export const decodeAll = (list: PostingList): number => decode(list, list.start, 0, decoded.ordinals.length)

function countVisible(list: PostingList): number {
  const { roster } = list.segment
  let visible = 0
  for (let at = decodeAll(list) - 1; at >= 0; at--) if (roster[decoded.ordinals[at]] >= 0) visible++
  return visible
}

export function visibleCountOf(list: PostingList, lengths: Uint16Array): number {
  return summaryOf(list, lengths)?.visibleCount ?? countVisible(list)
}

/** Undefined for a short list. */
export function summaryOf(list: PostingList, lengths: Uint16Array): ListSummary | undefined {
  if (list.end - list.start < BLOCKED_BYTES_MIN) return undefined
  const { segment } = list
  const summary = segment.summaries.get(list.term) ?? summarize(list, lengths)
  if (summary.revision !== segment.revision)
    Object.assign(summary, { visibleCount: countVisible(list), revision: segment.revision })
  return summary
}

function summarize(list: PostingList, lengths: Uint16Array): ListSummary {
  const { segment } = list
  const fields: number[] = []
  const summary = { frequencyMax: 0, lengthMin: 0xffff, visibleCount: 0, revision: -1 }
  for (let offset = list.start, last = 0; offset < list.end; offset = decoded.end) {
    const count = decode(list, offset, last, BLOCK_POSTINGS)
    let frequencyMax = 0
    let lengthMin = 0xffff
    for (let at = 0; at < count; at++) {
      const entry = segment.roster[decoded.ordinals[at]]
      frequencyMax = Math.max(frequencyMax, decoded.frequencies[at])
      if (entry !== REMOVED) lengthMin = Math.min(lengthMin, lengths[slotOfEntry(entry)])
    }
    last = decoded.ordinals[count - 1]
    fields.push(last, decoded.end, frequencyMax, lengthMin)
    summary.frequencyMax = Math.max(summary.frequencyMax, frequencyMax)
    summary.lengthMin = Math.min(summary.lengthMin, lengthMin)
  }
  return segment.keepSummary(list.term, { ...summary, blocks: Int32Array.from(fields) })
}
