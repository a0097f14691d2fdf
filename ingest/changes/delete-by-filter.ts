import { NearsideError } from '../../shared/base/errors.ts'
import { type Condition, parseFilter } from '../../shared/shard/filter/condition.ts'
import { forEachField } from '../../shared/shard/filter/fields.ts'
import { compileFilter } from '../../shared/shard/filter/match.ts'
import type { Change } from '../../shared/wire/changes.ts'
import type { Filter } from '../../shared/wire/filter.ts'
import type { IngestContext } from '../context.ts'
import type { Core } from '../stores/core.ts'
import { awaitEarlierWrites, writeInBatches } from './submit.ts'

export interface FilterDeletion {
  deleted: number
  /** Deletes that are durable, but were not yet applied when the wait ended. */
  accepted: number
  writeToken: string
}

interface Matches {
  ids: Set<string>
  isEveryDocument: boolean
  /** Those of the wanted paths that no document has. */
  unknownPaths: Set<string>
}

/** Whether an empty part fixes its outcome whatever the metadata: `{"$or": [{"a": 1}, {}]}` always holds. */
function isAlways(holds: boolean, condition: Condition): boolean {
  if (condition.kind === 'not') return isAlways(!holds, condition.operand)
  if (condition.kind === 'in') return !holds && condition.values.length === 0
  if (!('operands' in condition)) return false
  const decides = (operand: Condition): boolean => isAlways(holds, operand)
  return (condition.kind === 'and') === holds
    ? condition.operands.every(decides)
    : condition.operands.some(decides)
}

/** The fields by which a document is spared, as with `$ne`. A slip in one of these deletes more, not less. */
function negatedPaths(condition: Condition, isNegated = false): string[] {
  if (condition.kind === 'not') return negatedPaths(condition.operand, !isNegated)
  if ('operands' in condition) return condition.operands.flatMap((each) => negatedPaths(each, isNegated))
  return isNegated ? [condition.path] : []
}

async function findMatches(core: Core, tenant: string, filter: Filter, paths: string[]): Promise<Matches> {
  const matches = compileFilter(filter)
  const found: Matches = { ids: new Set(), isEveryDocument: true, unknownPaths: new Set(paths) }
  for await (const { value } of core.heads.scan(tenant)) {
    if (value.document === null) continue
    const { metadata } = value.document
    if (found.unknownPaths.size > 0) forEachField(metadata, (path) => found.unknownPaths.delete(path))
    if (matches(metadata)) found.ids.add(value.id)
    else found.isEveryDocument = false
  }
  return found
}

function refuseLikelySlip({ ids, isEveryDocument, unknownPaths }: Matches): void {
  const [unknown] = unknownPaths
  if (ids.size === 0 || (unknown === undefined && !isEveryDocument)) return
  const reason =
    unknown === undefined
      ? '"filter" spares no document'
      : `No document has the field "${unknown}", so that part of "filter" spares none`
  throw new NearsideError(
    'invalid_filter',
    `${reason}, and ${ids.size} would be deleted. Nothing was. Check its spelling, or send "allowMassDelete": true.`,
  )
}

export async function deleteByFilter(
  context: IngestContext,
  tenant: string,
  { filter, allowMassDelete }: { filter: Filter; allowMassDelete?: boolean },
): Promise<FilterDeletion> {
  const { core, settings } = context
  const condition = parseFilter(filter, settings.limits)
  if (isAlways(true, condition)) {
    throw new NearsideError(
      'invalid_filter',
      '"filter" is empty, or has an empty part, and so matches everything; delete the tenant instead.',
    )
  }
  await awaitEarlierWrites(context, tenant)
  const guardedPaths = allowMassDelete ? [] : negatedPaths(condition)
  const matches = await findMatches(core, tenant, filter, guardedPaths)
  if (guardedPaths.length > 0) refuseLikelySlip(matches)

  const changes = [...matches.ids].map((id): Change => ({ op: 'delete', id }))
  // The filter is checked again at the commit, since a document may change after the scan.
  const { results, writeToken } = await writeInBatches(context, tenant, { changes, onlyIf: filter })
  const count = (wanted: string): number => results.filter(({ status }) => status === wanted).length
  return { deleted: count('applied'), accepted: count('accepted'), writeToken }
}
