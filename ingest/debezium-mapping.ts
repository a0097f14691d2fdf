import { z } from 'zod'
import { NearsideError } from '../shared/base/errors.ts'
import { TEXT_FORMATS } from '../shared/wire/chunk.ts'
import { regionSchema, tenantSchema } from '../shared/wire/names.ts'

const column = z.string().min(1)
const columns = z.preprocess((names) => (typeof names === 'string' ? [names] : names), z.array(column).min(1))

const mappingSchema = z
  .strictObject({
    /** As much of `database.schema.table` as tells it from the others. */
    table: z.string().min(1).max(200),
    /** The whole primary key, which is all that a delete is sure to carry. */
    id: columns,
    idPrefix: z.string().default(''),
    tenant: tenantSchema.optional(),
    tenantColumn: column.optional(),
    text: columns,
    format: z.enum(TEXT_FORMATS).optional(),
    title: column.optional(),
    url: column.optional(),
    metadata: z.array(column).default([]),
    /** More metadata, from columns that Debezium sends as JSON in a string. */
    jsonMetadata: z.array(column).default([]),
    regionsColumn: column.optional(),
    /** For rows whose `regionsColumn` is null, or for all without one. */
    regions: z.array(regionSchema).min(1).optional(),
    /** Positions from different epochs are not compared. Raise it when the database's log starts again. */
    epoch: z.int().default(0),
    unavailableValue: z.string().min(1).default('__debezium_unavailable_value'),
  })
  .refine(
    ({ tenant, tenantColumn }) => (tenant === undefined) !== (tenantColumn === undefined),
    'needs either "tenant" or "tenantColumn"',
  )

/** How the rows of one table become documents. */
export type Mapping = z.output<typeof mappingSchema>

function mayShareIds(a: Mapping, b: Mapping): boolean {
  return (
    a.idPrefix === b.idPrefix && (a.tenant === undefined || b.tenant === undefined || a.tenant === b.tenant)
  )
}

function noPair(clash: (a: Mapping, b: Mapping) => boolean): (mappings: Mapping[]) => boolean {
  return (mappings) => !mappings.some((a, at) => mappings.slice(0, at).some((b) => clash(a, b)))
}

export const mappingsSchema = z
  .array(mappingSchema)
  .refine(
    noPair((a, b) => a.table === b.table),
    'maps a table twice',
  )
  .refine(noPair(mayShareIds), 'tables that may share a tenant each need an "idPrefix" of their own')
  .default([])

export function namesTable({ table: own }: Mapping, table: string): boolean {
  return `.${table}`.endsWith(`.${own}`) || `.${own}`.endsWith(`.${table}`)
}

/** `table` is as much of the name as the event gave, or null if it gave none. */
export function mappingFor(mappings: readonly Mapping[], table: string | null): Mapping {
  const fitting = mappings.filter((each) => table === null || namesTable(each, table))
  if (fitting.length === 1) return fitting[0]
  const fault =
    table === null
      ? 'The event does not name its table; add "table" to the transform\'s "add.fields".'
      : `${fitting.length === 0 ? 'No' : 'More than one'} mapping fits the table "${table.slice(0, 200)}".`
  const known = mappings.map((each) => each.table).join(', ')
  throw new NearsideError('invalid_request', `${fault} The mapped tables are ${known}.`)
}
