import type { Core } from '../stores/core.ts'
import { digestOf } from '../stores/digest.ts'
import type { StreamDefinition } from '../stores/streams.ts'
import { type Row, Table } from '../stores/table.ts'
import type { RowEvent } from './event.ts'
import { type MappedRow, sourceOf } from './mapped-row.ts'
import type { Mapping } from './mapping.ts'

export const ROWS_STREAM: StreamDefinition = {
  name: 'NEARSIDE_DEBEZIUM_ROWS',
  subjects: ['nearside.row.*'],
  max_msgs_per_subject: 1,
}

/** What the next event of a row may not say. It holds none of the row's text. */
export interface RowState {
  /** Null once the row is deleted. */
  tenant: string | null
  /** Of its document, in digits. */
  version: string
  /** Of the last event that had a position. */
  seen: { epoch: number; position: string; snapshot: boolean } | null
  textLengths: number[] | null
}

export function isReplay({ op, position }: RowEvent, { epoch }: Mapping, { seen }: RowState): boolean {
  if (position === null || seen?.epoch !== epoch) return false
  // A transaction that was open during a snapshot has lower positions than the snapshot, and is yet newer.
  if (seen.snapshot && op !== 'r') return false
  return position <= BigInt(seen.position)
}

/** The same event and state always give the same version, so a change that a crash repeats changes nothing. */
export function stateAfter({ op, position }: RowEvent, row: MappedRow, before: RowState): RowState {
  const next = BigInt(before.version) + 1n
  return {
    tenant: op === 'd' ? null : row.tenant,
    version: String(position !== null && position > next ? position : next),
    seen:
      position === null
        ? before.seen
        : { epoch: row.mapping.epoch, position: String(position), snapshot: op === 'r' },
    textLengths: op === 'd' ? null : row.textLengths(before.textLengths),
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
    this.#table = new Table(core.link, ROWS_STREAM.name)
  }

  async get(row: MappedRow): Promise<Row<RowState>> {
    return (await this.#table.get(subjectOf(row))) ?? { value: await this.#fromDocuments(row), revision: 0 }
  }

  async put(row: MappedRow, state: RowState, replaces: number): Promise<void> {
    await this.#table.put(subjectOf(row), state, replaces)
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
