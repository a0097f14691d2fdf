import pLimit from 'p-limit'
import type { Mapping } from '../debezium-mapping.ts'
import type { Core } from '../stores/core.ts'
import { digestOf } from '../stores/digest.ts'
import { type Fence, findStream, type StreamDefinition } from '../stores/streams.ts'
import { type Row, Table } from '../stores/table.ts'
import type { RowEvent } from './event.ts'
import { type MappedRow, sourceOf } from './mapped-row.ts'

const REMOVALS_AT_ONCE_MAX = 64

export const ROWS_STREAM: StreamDefinition = {
  name: 'NEARSIDE_DEBEZIUM_ROWS',
  subjects: ['nearside.row.*'],
  max_msgs_per_subject: 1,
}

/** What the next event of a row may not say. It holds none of the row's text. */
export interface RowState {
  /** Null once the row is deleted. */
  tenant: string | null
  /** Whose a deleted row was, so that this record goes with that tenant. */
  formerTenant?: string
  /** Of its document, in digits. */
  version: string
  /** Of the last event that had a position. */
  seen: { epoch: number; position: string; snapshot: boolean } | null
  textLengths: number[] | null
}

export function isReplay(
  { op, position, isTombstone }: RowEvent,
  { epoch }: Mapping,
  { seen, tenant }: RowState,
): boolean {
  if (isTombstone) return tenant === null
  if (position === null || seen?.epoch !== epoch) return false
  // A transaction that was open during a snapshot has lower positions than the snapshot, and is yet newer.
  // A truncate cannot have been open then, since it locks the table.
  if (seen.snapshot && op !== 'r' && op !== 't') return false
  return position <= BigInt(seen.position)
}

/** The same event and state always give the same version, so a change that a crash repeats changes nothing. */
export function stateAfter(
  { op, position, isTombstone }: RowEvent,
  row: MappedRow,
  before: RowState,
): RowState {
  const next = BigInt(before.version) + 1n
  const isGone = op === 'd' || op === 't'
  return {
    tenant: isGone ? null : row.tenant,
    ...(isGone && { formerTenant: before.tenant ?? before.formerTenant ?? row.knownTenant ?? undefined }),
    version: String(position !== null && position > next ? position : next),
    // A tombstone has no position, and may be a replay. Then the events after it must be applied again.
    seen:
      position === null
        ? isTombstone
          ? null
          : before.seen
        : { epoch: row.mapping.epoch, position: String(position), snapshot: op === 'r' },
    textLengths: isGone ? null : row.textLengths(before.textLengths),
  }
}

export function subjectOf({ mapping, id }: MappedRow): string {
  return `nearside.row.${digestOf(mapping.table, mapping.tenant ?? null, id)}`
}

export class RowStates {
  readonly #core: Core
  readonly #table: Table<RowState>

  constructor(core: Core) {
    this.#core = core
    this.#table = new Table(core.jetstream, ROWS_STREAM.name)
  }

  async get(row: MappedRow): Promise<Row<RowState>> {
    return (await this.#table.get(subjectOf(row))) ?? { value: await this.#fromDocuments(row), revision: 0 }
  }

  async put(row: MappedRow, state: RowState, replaces: number): Promise<void> {
    await this.#table.put(subjectOf(row), state, replaces)
  }

  /** Those that have rows, of any table. */
  async tenants(): Promise<string[]> {
    const tenants = new Set<string | null>()
    for await (const { value } of this.#table.scan('nearside.row.*')) tenants.add(value.tenant)
    return [...tenants].filter((tenant) => tenant !== null)
  }

  /** A row's subject cannot name its tenant, which a delete does not carry. So every state is looked at. */
  async purge(tenant: string, fence: Fence): Promise<void> {
    const { jetstream } = this.#core
    const last = (await findStream(jetstream, ROWS_STREAM.name))?.state.last_seq ?? 0
    if (last === 0) return
    await fence()
    const revisions: number[] = []
    for await (const { value, revision } of this.#table.scan('nearside.row.*')) {
      if (revision > last) break
      if ((value.tenant ?? value.formerTenant) === tenant) revisions.push(revision)
    }
    const { streams } = jetstream.manager
    await pLimit(REMOVALS_AT_ONCE_MAX).map(revisions, (seq) =>
      streams.deleteMessage(ROWS_STREAM.name, seq, false).catch(async (error) => {
        // A later event may have replaced it.
        if ((await streams.getMessage(ROWS_STREAM.name, { seq })) !== null) throw error
      }),
    )
  }

  /** A backup holds documents but no row states, so a row that seems new may have a document already. */
  async #fromDocuments({ mapping, id }: MappedRow): Promise<RowState> {
    const state: RowState = { tenant: null, version: '0', seen: null, textLengths: null }
    for (const { tenant, head } of await this.#core.heads.inEveryTenant(id)) {
      const ours = mapping.tenant
        ? tenant === mapping.tenant
        : head.document === null || head.document.source === sourceOf(mapping)
      if (!ours) continue
      if (head.document !== null) state.tenant = tenant
      if (BigInt(head.version ?? 0) > BigInt(state.version)) state.version = String(head.version)
    }
    return state
  }
}
