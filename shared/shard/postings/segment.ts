import type { ListSummary } from './posting-list.ts'

/** Stands in a roster for a member that was removed. Its postings stay until the segment is rewritten. */
export const REMOVED = -1

/** Ordinals fit in 16 bits. */
export const MEMBERS_MAX = 65_536

/** What V8 spends on a typed array and its buffer, beside the contents. */
export const ARRAY_OVERHEAD_BYTES = 200

/** The roster entry of a member that searches must not see yet. Like `REMOVED`, it is negative. */
export function unseenEntry(slot: number): number {
  return -2 - slot
}

export function slotOfEntry(entry: number): number {
  return entry >= 0 ? entry : -2 - entry
}

/**
 * The terms of some members, in pages that never change. Postings name a member by its ordinal here, and the
 * roster maps that to its slot, so a slot can be reused while postings of its last holder remain.
 */
export class Segment {
  roster: Int32Array
  removedCount = 0
  readonly pages: Uint8Array[] = []
  pageBytes = 0
  /** Counts the changes to which members are visible. */
  revision = 0
  readonly summaries = new Map<string, ListSummary>()
  summaryBytes = 0

  constructor(roster: Int32Array) {
    this.roster = roster
  }

  get memberCount(): number {
    return this.roster.length - this.removedCount
  }

  get bytes(): number {
    return this.roster.byteLength + this.pageBytes + (this.pages.length + 2) * ARRAY_OVERHEAD_BYTES
  }

  keepSummary(term: string, summary: ListSummary): ListSummary {
    this.summaries.set(term, summary)
    this.summaryBytes += summary.blocks.byteLength + 2 * ARRAY_OVERHEAD_BYTES
    return summary
  }

  addPage(page: Uint8Array): void {
    this.pages.push(page)
    this.pageBytes += page.length
  }
}
