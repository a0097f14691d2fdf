import { NearsideError } from '../../shared/base/errors.ts'
import type { ChangeResult } from '../../shared/wire/changes.ts'
import { submit } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import { type Mapping, mappingFor, namesTable } from '../debezium-mapping.ts'
import { digestOf } from '../stores/digest.ts'
import { type RowEvent, readEvent, readTombstone } from './event.ts'
import { parseExactJson } from './exact-json.ts'
import { MappedRow } from './mapped-row.ts'
import { planRow, type RowPlan, type Write } from './row-plan.ts'
import { RowStates, subjectOf } from './row-states.ts'
import { storedRows } from './truncation.ts'

const WAVE_EVENTS_MAX = 64

interface Item {
  json: unknown
  result: ChangeResult
  /** Null if the event is about no row, or cannot be mapped. */
  work: { event: RowEvent; row: MappedRow } | null
  truncate?: { event: RowEvent; mapping: Mapping }
}

interface Planned extends RowPlan {
  item: Item
  row: MappedRow
  revision: number
}

/** What would fail again rejects the event. Anything else is thrown, and the whole batch is delivered again. */
function rejectOrThrow(item: Item, error: unknown): void {
  if (!(error instanceof NearsideError) || (error.status >= 429 && error.code !== 'corrupt_data')) throw error
  item.result = { id: item.result.id, status: 'rejected', error: { code: error.code, detail: error.message } }
}

/** Debezium's events, in order, on their way into the intake. */
export class EventBatch {
  /** By tenant. */
  readonly writeTokens = new Map<string, string>()
  readonly #context: IngestContext
  readonly #states: RowStates
  readonly #items: Item[] = []

  constructor(context: IngestContext) {
    this.#context = context
    this.#states = new RowStates(context.core)
  }

  get size(): number {
    return this.#items.length
  }

  get mappings(): Mapping[] {
    return this.#items.flatMap(({ work, truncate }) => work?.row.mapping ?? truncate?.mapping ?? [])
  }

  /** `bytes` hold an event or a list of them. `table` is for those that do not name their own. */
  add(bytes: Uint8Array, table: string | null): void {
    for (const each of this.#parse(bytes)) this.#addEvent(each, table, readEvent)
  }

  /** Without a delete event before it, as after `ExtractNewRecordState`, a tombstone is all that tells of a delete. */
  addTombstone(key: Uint8Array, table: string): void {
    const isMapped = this.#context.settings.debezium.some((mapping) => namesTable(mapping, table))
    for (const each of isMapped ? this.#parse(key) : []) this.#addEvent(each, table, readTombstone)
  }

  /** Resolves once every event is durable or on the dead-letter list, having waited `waitMs` for results. */
  async apply(waitMs: number): Promise<ChangeResult[]> {
    const wave = new Map<string | Item, Item>()
    const flush = async (): Promise<void> => {
      await this.#applyWave([...wave.values()], waitMs)
      wave.clear()
    }
    const add = async (item: Item): Promise<void> => {
      const key = item.work ? subjectOf(item.work.row) : item
      if (wave.has(key) || wave.size === WAVE_EVENTS_MAX) await flush()
      wave.set(key, item)
    }
    for (const item of this.#items) {
      if (item.truncate === undefined) {
        await add(item)
        continue
      }
      await flush()
      const { event, mapping } = item.truncate
      const removals: Item[] = []
      for await (const row of storedRows(this.#context, mapping)) {
        removals.push({ json: item.json, result: { id: row.id, status: 'unchanged' }, work: { event, row } })
        await add(removals[removals.length - 1])
      }
      await flush()
      const statuses = new Set(removals.map(({ result }) => result.status))
      item.result.status =
        (['accepted', 'applied', 'stale'] as const).find((each) => statuses.has(each)) ?? 'unchanged'
    }
    await flush()
    return this.#items.map(({ result }) => result)
  }

  #parse(bytes: Uint8Array): unknown[] {
    try {
      const json = parseExactJson(bytes)
      return Array.isArray(json) ? json : [json]
    } catch (error) {
      rejectOrThrow(this.#newItem(new TextDecoder().decode(bytes)), error)
      return []
    }
  }

  #newItem(json: unknown): Item {
    const item: Item = { json, result: { id: null, status: 'unchanged' }, work: null }
    this.#items.push(item)
    return item
  }

  #addEvent(json: unknown, table: string | null, read: typeof readEvent): void {
    const item = this.#newItem(json)
    try {
      const event = read(json)
      if (event === null) return
      // A subject names the table more fully than an unwrapped row's `__table` does.
      const name = event.table === null || table?.endsWith(`.${event.table}`) ? table : event.table
      const mapping = mappingFor(this.#context.settings.debezium, name)
      if (event.op === 't') {
        if (name === null) throw new NearsideError('invalid_request', 'A truncate must name its table.')
        item.truncate = { event, mapping }
        return
      }
      const row = new MappedRow(mapping, event.columns)
      item.result.id = row.id
      item.work = { event, row }
    } catch (error) {
      rejectOrThrow(item, error)
    }
  }

  /** Events of different rows share their round trips. The row states go last, so a crash only repeats work. */
  async #applyWave(items: Item[], waitMs: number): Promise<void> {
    const plans = (await Promise.all(items.map((item) => this.#plan(item)))).flat()
    await Promise.all(items.map((item) => this.#listIfRejected(item)))
    // Upserts go first: a row that moves may need the text of the document that it leaves.
    for (const kind of ['upsert', 'removal'] as const) {
      const writes = plans.flatMap((plan) => (plan[kind] ? [{ ...plan[kind], plan }] : []))
      const tenants = new Set(writes.map(({ tenant }) => tenant))
      await Promise.all(
        [...tenants].map((tenant) =>
          this.#write(
            tenant,
            writes.filter((write) => write.tenant === tenant),
            waitMs,
          ),
        ),
      )
    }
    await Promise.all(plans.map(({ row, state, revision }) => this.#states.put(row, state, revision)))
  }

  async #plan(item: Item): Promise<Planned[]> {
    if (item.work === null) return []
    const { event, row } = item.work
    const { value, revision } = await this.#states.get(row)
    try {
      const plan = await planRow(this.#context, event, row, value)
      if (plan !== null) return [{ ...plan, item, row, revision }]
      item.result.status = 'stale'
    } catch (error) {
      rejectOrThrow(item, error)
    }
    return []
  }

  async #write(tenant: string, writes: Array<Write & { plan: Planned }>, waitMs: number): Promise<void> {
    const changes = writes.map(({ change }) => change)
    const { outcomes, writeToken } = await submit(this.#context.core, tenant, { changes }, waitMs)
    this.writeTokens.set(tenant, writeToken)
    for (const [at, { change, plan }] of writes.entries()) {
      if (change.op === 'upsert' || plan.upsert === null)
        plan.item.result = { id: change.id, ...(outcomes.get(at) ?? { status: 'accepted' }) }
    }
  }

  async #listIfRejected({ json, result: { id, error }, work }: Item): Promise<void> {
    if (error === undefined) return
    const { core, metrics } = this.#context
    const payload = typeof json === 'string' ? json : JSON.stringify(json)
    metrics.changes.add({ status: 'rejected' })
    await core.rejections.add(`debezium-${digestOf(payload)}`, {
      tenant: work?.row.knownTenant ?? null,
      id,
      ...error,
      payload,
    })
  }
}
