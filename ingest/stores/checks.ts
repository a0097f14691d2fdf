import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import type { Finding } from '../../shared/wire/integrity.ts'
import type { Position } from '../../shared/wire/position.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { STREAMS } from './streams.ts'
import { isConflict, Table } from './table.ts'

/** What the last check of a tenant found, and how far its repair has come. */
export interface Check {
  tenant: string
  checkedAtMs: number
  findings: Finding[]
  /** The tenant's worker must repair it before it writes any more. */
  repair: boolean
  /** Kept while heads are rebuilt, since the first of them hides the cut. */
  headsAreCut: boolean
  /** In a cluster, the node whose copy of the heads the worker last compared with the logs. */
  headsLeader?: string
  /** Ids of generations that must be replaced, and never written to again. */
  condemned: string[]
  /** Subjects of unreadable heads that no log knows, which are those of deletes. NATS cannot remove them. */
  writtenOff?: string[]
  /** Where the tenant stood when it lost heads that no log could replace. */
  lossAt: Position | null
}

function blank(tenant: string): Check {
  return {
    tenant,
    checkedAtMs: 0,
    findings: [],
    repair: false,
    headsAreCut: false,
    condemned: [],
    lossAt: null,
  }
}

function subjectOf(tenant: string): string {
  return `nearside.check.${encodeTenant(tenant)}`
}

export class Checks {
  readonly #table: Table<Check>

  constructor(jetstream: JetStreamHandle) {
    this.#table = new Table(jetstream, STREAMS.checks)
  }

  async get(tenant: string): Promise<Check> {
    return (await this.#table.get(subjectOf(tenant)))?.value ?? blank(tenant)
  }

  async list(): Promise<Check[]> {
    const checks: Check[] = []
    for await (const { value } of this.#table.each('nearside.check.*')) checks.push(value)
    return checks
  }

  async update(tenant: string, changes: Partial<Check>): Promise<void> {
    const subject = subjectOf(tenant)
    const row = await this.#table.get(subject)
    try {
      await this.#table.put(subject, { ...(row?.value ?? blank(tenant)), ...changes }, row?.revision ?? 0)
    } catch (error) {
      if (!isConflict(error)) throw error
      await this.update(tenant, changes)
    }
  }
}
