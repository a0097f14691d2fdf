import type { Takeover } from '../../shared/wire/descriptor.ts'

// Below this, a smaller replacement is more likely an experiment than a disaster.
const SMALL_LOSS_DOCUMENTS = 100

/**
 * Whether documents from another core may replace the ones that this edge holds. After a core is lost,
 * pipelines go on writing to its empty successor, and their first few writes must not wipe the last good copy.
 */
export function mayTakeOver(takeover: Takeover, heldDocuments: number, offeredDocuments: number): boolean {
  if (takeover !== 'auto') return takeover === 'force'
  if (offeredDocuments === 0) return heldDocuments === 0
  return offeredDocuments * 2 >= heldDocuments || heldDocuments - offeredDocuments <= SMALL_LOSS_DOCUMENTS
}
