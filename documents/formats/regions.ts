/** A field called `regions` confines its document in every format. One that cannot be understood refuses it. */
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { regionSchema } from '../../shared/wire/names.ts'
import { type ColumnNames, unreadable } from './extracted.ts'
import type { Fields } from './record.ts'

/** Undefined sets no limit. */
export type Regions = readonly string[] | undefined

function isCalledRegions(name: string): boolean {
  return name.trim().toLowerCase() === 'regions'
}

function confines(field: string, columns: ColumnNames): boolean {
  return isCalledRegions(field) && !columns.metadata?.some(isCalledRegions)
}

/** A list, or a text as it is typed into a cell: `eu, apac`, `EU; APAC` or `["eu"]`. */
function namesIn(field: string, value: JsonValue): string[] {
  const items = Array.isArray(value) ? value : [value]
  const names = items.every((item) => typeof item === 'string')
    ? (items
        .join()
        .toLowerCase()
        .match(/[^\s,;|"'[\]]+/g) ?? [])
    : []
  if (names.length > 0 && names.every((name) => regionSchema.safeParse(name).success)) return names
  throw unreadable(
    `its "${field}" is not a list of regions, such as ["eu"]; if it is only data, name it in --metadata-columns`,
  )
}

/** What `own` and `limit` both allow, since neither may widen the other. `limitName` is for the refusal. */
export function narrowRegions(own: Regions, limit: Regions, limitName: string): string[] | undefined {
  if (own === undefined || limit === undefined) return (own ?? limit)?.slice()
  const both = own.filter((region) => limit.includes(region))
  if (both.length > 0) return both
  throw unreadable(`its regions (${own.join(', ')}) are all outside ${limitName} (${limit.join(', ')})`)
}

/** Removes the field, however it is capitalised. */
export function takeRegions(fields: Fields, columns: ColumnNames): string[] | undefined {
  let regions: string[] | undefined
  for (const [field, value] of fields) {
    if (!confines(field, columns)) continue
    regions = narrowRegions(namesIn(field, value), regions, 'its other "regions"')
    fields.delete(field)
  }
  return regions
}

/** For JSON that is read as a whole: any part of it that is confined confines all of it. */
export function regionsWithin(value: JsonValue, columns: ColumnNames): string[] | undefined {
  if (typeof value !== 'object' || value === null) return undefined
  const own = isJsonObject(value) ? takeRegions(new Map(Object.entries(value)), columns) : undefined
  return Object.values(value).reduce<string[] | undefined>(
    (regions, part) => narrowRegions(regionsWithin(part, columns), regions, 'its other "regions"'),
    own,
  )
}
