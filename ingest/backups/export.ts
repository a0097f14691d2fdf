import { hasCode, messageOf } from '../../shared/base/errors.ts'
import { EXPORT_FORMAT, type ExportLine } from '../../shared/wire/backup.ts'
import type { Finding } from '../../shared/wire/integrity.ts'
import { endOfMessage } from '../../shared/wire/position.ts'
import type { IngestContext } from '../context.ts'
import { changeToRestore } from '../documents.ts'
import { inspect, LOST_TEXT } from '../integrity/inspect.ts'
import { verifyTenant } from '../integrity/verify.ts'
import type { Core } from '../stores/core.ts'
import { STREAMS } from '../stores/streams.ts'

/** Lost settings and heads leave no gap that reading them would show, so the tenant is checked first. */
async function unseenLosses(context: IngestContext, tenant: string, signal: AbortSignal): Promise<Finding[]> {
  const losses = (findings: Finding[]): Finding[] =>
    findings.filter(({ kind }) => kind === 'settings' || kind === 'heads')
  const { findings } = await inspect(context.core, tenant, signal)
  if (findings.every(({ kind }) => kind === 'log')) return []
  try {
    return losses((await verifyTenant(context, tenant, { repair: true }, signal)).findings)
  } catch (error) {
    // A backup is most wanted when nothing can be written, as on a full disk.
    signal.throwIfAborted()
    context.log.warn({ tenant, cause: messageOf(error) }, 'damage could not be repaired before an export')
    return losses(findings)
  }
}

async function* tenantLines(core: Core, tenant: string): AsyncGenerator<ExportLine> {
  const record = (await core.tenants.get(tenant))?.value
  if (!record?.generation) return
  const { shards, model } = record.wanted ?? record.generation
  yield {
    type: 'tenant',
    tenant,
    settings: {
      regions: record.regions,
      shards,
      model: model.name,
      answer: record.answer,
      synonyms: record.synonyms,
    },
  }
  for await (const { value: head } of core.heads.each(tenant)) {
    try {
      const change = await changeToRestore(core, tenant, head)
      if (change !== null) yield { type: 'change', change }
    } catch (error) {
      if (!hasCode(error, 'corrupt_data')) throw error
      yield { type: 'missing', tenant, id: head.id, detail: LOST_TEXT }
    }
  }
}

export async function* exportLines(
  context: IngestContext,
  tenants: readonly string[],
  signal: AbortSignal,
): AsyncGenerator<ExportLine> {
  const { core } = context
  const { state } = await core.jetstream.manager.streams.info(STREAMS.intake)
  const origin = { coreId: core.id, position: endOfMessage(state.last_seq), regions: core.regions }
  yield { type: 'nearside-export', format: EXPORT_FORMAT }
  let changes = 0
  for (const tenant of tenants) {
    for (const { detail } of await unseenLosses(context, tenant, signal))
      yield { type: 'missing', tenant, detail }
    for await (const line of tenantLines(core, tenant)) {
      if (line.type === 'change') changes += 1
      yield line
    }
  }
  // A reader tells a whole backup from a cut one by this line.
  yield { type: 'end', changes, origin }
}
