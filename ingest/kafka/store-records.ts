import * as z from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { parseJson, parseWith } from '../../shared/wire/parse.ts'
import { isPatch } from '../changes/patch.ts'
import { submit } from '../changes/submit.ts'
import { idOf, validateChange } from '../changes/validate.ts'
import type { IngestContext } from '../context.ts'
import { EventBatch } from '../debezium/event-batch.ts'
import type { KafkaSource } from '../kafka-settings.ts'
import { digestOf } from '../stores/digest.ts'
import type { KafkaRecord } from './batches.ts'
import type { Partition } from './group-member.ts'

/** Waiting a little for each batch to be applied leaves a backlog in Kafka, and not ahead of the tenant's other writes. */
const APPLY_WAIT_MS = 5000

function tenantOf({ tenant, tenantHeader = '' }: KafkaSource, { headers }: KafkaRecord): string {
  const named = tenant ?? headers.findLast(([name]) => String(name) === tenantHeader)?.[1]?.toString()
  const field = `header ${tenantHeader}`
  return parseWith(z.object({ [field]: tenantSchema }), { [field]: named })[field]
}

async function storeChanges(
  context: IngestContext,
  source: KafkaSource,
  { topic, partition }: Partition,
  records: KafkaRecord[],
): Promise<void> {
  const { core, settings, metrics } = context
  const byTenant = new Map<string, unknown[]>()
  for (const record of records) {
    const { key, value, offset } = record
    let tenant: string | null = null
    let change: unknown
    try {
      tenant = tenantOf(source, record)
      change = value === null ? { op: 'delete', id: key?.toString() } : parseJson(value)
      if (!isPatch(change)) validateChange(change, settings.limits)
      byTenant.set(tenant, [...(byTenant.get(tenant) ?? []), change])
    } catch (error) {
      if (!(error instanceof NearsideError)) throw error
      metrics.changes.add({ status: 'rejected' })
      await core.rejections.add(`kafka-${digestOf(source.group, topic, `${partition} ${offset}`)}`, {
        tenant,
        id: idOf(change) ?? key?.toString() ?? null,
        code: error.code,
        detail: `${topic}, partition ${partition}, offset ${offset}: ${error.message}`,
        payload: value?.toString(),
      })
    }
  }
  // Nothing may still be on its way when the partition is given up.
  const writes = await Promise.allSettled(
    [...byTenant].map(([tenant, changes]) => submit(core, tenant, { changes }, APPLY_WAIT_MS)),
  )
  for (const write of writes) if (write.status === 'rejected') throw write.reason
}

/** Resolves once each record is in the intake, on disk, or on the list of rejected changes. */
export async function storeRecords(
  context: IngestContext,
  source: KafkaSource,
  from: Partition,
  records: KafkaRecord[],
): Promise<void> {
  if (source.format === 'changes') return storeChanges(context, source, from, records)
  // A connector's topics are named PREFIX.SCHEMA.TABLE, and the prefix may have dots.
  const table = from.topic.split('.').slice(1).slice(-2).join('.') || from.topic
  const batch = new EventBatch(context)
  for (const { key, value } of records) {
    if (value !== null) batch.add(value, table)
    else if (key !== null) batch.addTombstone(key, table)
  }
  await batch.apply(APPLY_WAIT_MS)
}
