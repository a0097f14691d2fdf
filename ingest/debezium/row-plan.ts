import { NearsideError } from '../../shared/base/errors.ts'
import type { Change, StoredDocument, Version } from '../../shared/wire/changes.ts'
import { awaitEarlierWrites } from '../changes/submit.ts'
import { validateChange } from '../changes/validate.ts'
import type { IngestContext } from '../context.ts'
import { getDocument } from '../documents.ts'
import type { RowEvent } from './event.ts'
import type { EarlierRow, MappedRow } from './mapped-row.ts'
import { isReplay, type RowState, stateAfter } from './row-states.ts'

export interface Write {
  tenant: string
  change: Change
}

/** What one event does. A row that moves to another tenant has both an upsert and a delete. */
export interface RowPlan {
  state: RowState
  upsert: Write | null
  removal: Write | null
}

async function settledDocument(
  context: IngestContext,
  tenant: string,
  id: string,
): Promise<StoredDocument | null> {
  await awaitEarlierWrites(context, tenant)
  return getDocument(context.core, tenant, id)
}

function hasReached(document: StoredDocument | null, version: Version): document is StoredDocument {
  return document !== null && BigInt(document.version ?? 0) >= BigInt(version)
}

/** Null if a crash came after this very upsert: the row's old document may be gone by now. */
async function upsertOf(
  context: IngestContext,
  row: MappedRow,
  before: RowState,
  { version }: RowState,
): Promise<Write | null> {
  const { id, tenant } = row
  let earlier: EarlierRow | null = null
  if (row.isPartial && before.tenant !== null) {
    const here = await settledDocument(context, tenant, id)
    if (hasReached(here, version)) return null
    const document = before.tenant === tenant ? here : await settledDocument(context, before.tenant, id)
    // A document that is behind its row, after a rejected change, may hold a value that is out of date.
    if (hasReached(document, before.version)) earlier = { document, textLengths: before.textLengths }
  }
  const change = validateChange(
    { op: 'upsert', id, version: shortest(version), ...row.fields(earlier) },
    context.settings.limits,
  )
  const unknown =
    change.op === 'upsert' && change.regions?.find((region) => !context.core.regions.includes(region))
  if (!unknown) return { tenant, change }
  const detail = `The region "${unknown.slice(0, 100)}" does not exist; choose from ${context.core.regions.join(', ')}.`
  throw new NearsideError('unknown_region', detail)
}

function shortest(version: string): Version {
  return Number.isSafeInteger(Number(version)) ? Number(version) : version
}

/** Two rows with one id would look like one row that moves, and the second would delete the first. */
function requireOwnId({ op, position }: RowEvent, row: MappedRow, before: RowState, replay: boolean): void {
  const sameSnapshot =
    op === 'r' && before.seen?.snapshot === true && before.seen.position === String(position)
  const isNew = sameSnapshot || (op === 'c' && !replay && before.seen !== null)
  if (!isNew || before.tenant === null || before.tenant === row.tenant) return
  throw new NearsideError(
    'invalid_request',
    'Another tenant has a row with this id; "id" must list the whole primary key.',
  )
}

/** Null for an event that has been applied before. */
export async function planRow(
  context: IngestContext,
  event: RowEvent,
  row: MappedRow,
  before: RowState,
): Promise<RowPlan | null> {
  const replay = isReplay(event, row.mapping, before)
  requireOwnId(event, row, before, replay)
  if (replay) return null
  const state = stateAfter(event, row, before)
  const change = validateChange(
    { op: 'delete', id: row.id, version: shortest(state.version) },
    context.settings.limits,
  )
  return {
    state,
    upsert: state.tenant === null ? null : await upsertOf(context, row, before, state),
    removal:
      before.tenant === null || before.tenant === state.tenant ? null : { tenant: before.tenant, change },
  }
}
