import { awaitEarlierWrites } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import type { Mapping } from '../debezium-mapping.ts'
import { MappedRow, sourceOf } from './mapped-row.ts'
import { RowStates } from './row-states.ts'

/** A truncate names no rows, so they are found among the documents. */
export async function* storedRows(context: IngestContext, mapping: Mapping): AsyncGenerator<MappedRow> {
  const { core } = context
  const written = mapping.tenant ? [mapping.tenant] : await new RowStates(core).tenants()
  for (const tenant of written) await awaitEarlierWrites(context, tenant)
  // After a restore, a tenant has documents and no row states.
  const tenants = mapping.tenant ? written : (await core.tenants.list()).map(({ tenant }) => tenant)
  for (const tenant of tenants) {
    const ids: string[] = []
    for await (const { value } of core.heads.each(tenant)) {
      if (value.document?.source === sourceOf(mapping)) ids.push(value.id)
    }
    for (const id of ids) yield new MappedRow(mapping, {}, id)
  }
}
