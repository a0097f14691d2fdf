/** A folder that is empty or half gone is more often unmounted or mistyped than meant to be. */
import type { NamedScope } from '../../documents/sources/listing.ts'
import { inScope } from '../../documents/sources/source-name.ts'
import { counted } from './ingest-report.ts'

/** In a small folder, removing two files is an ordinary edit. */
const ORDINARY_LOSS_MAX = 2

/** Each list has a `source` for every document. */
export interface SyncCounts {
  before: readonly string[]
  /** After the run's writes and deletes. A renamed file is in both, and so is no loss. */
  after: readonly string[]
}

export interface MassDelete {
  scope: NamedScope
  reason: string
}

/** The named paths that would lose most of their documents, and the folders and files in them that are now empty. */
export function massDeletes(
  named: readonly NamedScope[],
  empty: readonly NamedScope[],
  { before, after }: SyncCounts,
): MassDelete[] {
  const count = (sources: readonly string[], scope: NamedScope): number =>
    sources.filter((source) => inScope(source, scope)).length
  const lossOf = (scope: NamedScope): number => count(before, scope) - count(after, scope)
  const shrunk = named.filter((scope) => {
    const [loss, left] = [lossOf(scope), count(after, scope)]
    return loss > left && (left === 0 || loss > ORDINARY_LOSS_MAX)
  })
  const emptied = empty.filter(
    (scope) =>
      !shrunk.some((outer) => inScope(scope.source, outer)) &&
      Math.min(lossOf(scope), before.length - after.length) > ORDINARY_LOSS_MAX,
  )
  return [...shrunk, ...emptied].map((scope) => ({
    scope,
    reason:
      `a sync would leave ${count(after, scope)} of its ${counted(count(before, scope), 'document')}, so none ` +
      'was deleted. Check that it is mounted and whole; if this is meant, pass --allow-mass-delete',
  }))
}
