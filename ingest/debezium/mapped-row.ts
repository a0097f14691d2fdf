import { isDeepStrictEqual } from 'node:util'
import { NearsideError } from '../../shared/base/errors.ts'
import type { StoredDocument } from '../../shared/wire/changes.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import type { Mapping } from '../debezium-mapping.ts'
import type { Columns } from './event.ts'
import { parseExactJson } from './exact-json.ts'

const TEXT_SEPARATOR = '\n\n'

/** A row's document as it is stored, and how long each text column's part of it is. */
export interface EarlierRow {
  document: StoredDocument
  textLengths: number[] | null
}

function unmappable(detail: string): NearsideError {
  return new NearsideError('invalid_request', detail)
}

function textOf(value: JsonValue): string {
  if (Array.isArray(value)) return value.map(textOf).join(', ')
  return value === null ? '' : typeof value === 'object' ? JSON.stringify(value) : String(value)
}

/** An array column, or text that holds a JSON list or names between commas. */
function regionsIn(value: JsonValue): string[] {
  return textOf(value)
    .split(/[\s,"[\]]+/)
    .filter(Boolean)
}

function jsonIn(column: string, value: JsonValue): unknown {
  try {
    return typeof value === 'string' ? parseExactJson(Buffer.from(value)) : value
  } catch {
    throw unmappable(`The column "${column}" is in "jsonMetadata", but does not hold JSON.`)
  }
}

/** One row, seen through its table's mapping. */
export class MappedRow {
  readonly mapping: Mapping
  readonly id: string
  readonly #columns: Columns

  /** `id` is for a row that is known only by its document. */
  constructor(mapping: Mapping, columns: Columns, id?: string) {
    this.mapping = mapping
    this.#columns = columns
    this.id = id ?? this.#idFromKey()
  }

  #idFromKey(): string {
    const { mapping } = this
    const parts = mapping.id.map((column) =>
      this.#name(column, 'The columns in "id" must be the primary key.'),
    )
    return (
      mapping.idPrefix +
      (parts.length === 1
        ? parts[0]
        : parts.map((part) => part.replace(/[%/]/g, encodeURIComponent)).join('/'))
    )
  }

  get tenant(): string {
    const { tenant, tenantColumn = '' } = this.mapping
    const name = tenantSchema.safeParse(tenant ?? this.#name(tenantColumn, 'Every row needs a tenant.'))
    if (name.success) return name.data
    throw unmappable(`The tenant in the column "${tenantColumn}" ${name.error.issues[0].message}.`)
  }

  /** For the dead-letter list, from which deleting a tenant removes its entries. */
  get knownTenant(): string | null {
    const { tenant, tenantColumn = '' } = this.mapping
    return tenantSchema.safeParse(tenant ?? textOf(this.#columns[tenantColumn] ?? null)).data ?? null
  }

  /** Whether PostgreSQL left out a large value that the update did not change. */
  get isPartial(): boolean {
    const { text, title, url, metadata, jsonMetadata, regionsColumn } = this.mapping
    const mapped = [...text, title, url, ...metadata, ...jsonMetadata, regionsColumn]
    return mapped.some((column) => column !== undefined && this.#isOmitted(column))
  }

  textLengths(earlier: number[] | null): number[] {
    return this.mapping.text.map((column, at) =>
      this.#isOmitted(column) ? (earlier?.[at] ?? 0) : textOf(this.#value(column)).length,
    )
  }

  /** The fields of its upsert. `earlier` supplies the values that were left out. */
  fields(earlier: EarlierRow | null): Record<string, unknown> {
    const { mapping } = this
    const read = <Value>(
      column: string,
      fresh: (value: JsonValue) => Value,
      kept: (row: EarlierRow) => Value,
    ): Value => {
      if (!this.#isOmitted(column)) return fresh(this.#value(column))
      if (earlier !== null) return kept(earlier)
      throw omitted(column)
    }
    const optional = (field: 'title' | 'url'): string | undefined =>
      mapping[field] &&
      read(
        mapping[field],
        (value) => textOf(value) || undefined,
        ({ document }) => document[field],
      )
    const metadata = [...mapping.metadata, ...mapping.jsonMetadata].map((column) => [
      column,
      read(
        column,
        (value) => (mapping.jsonMetadata.includes(column) ? jsonIn(column, value) : value),
        ({ document }) => document.metadata?.[column] ?? null,
      ),
    ])
    const text = mapping.text.map((column, at) => read(column, textOf, (row) => this.#keptText(row, at)))
    const { regionsColumn } = mapping
    return {
      text: text.filter(Boolean).join(TEXT_SEPARATOR),
      format: mapping.format,
      title: optional('title'),
      url: optional('url'),
      metadata: Object.fromEntries(metadata.filter(([, value]) => value !== null)),
      regions: regionsColumn
        ? read(
            regionsColumn,
            (value) => this.#regions(value),
            ({ document }) => document.regions,
          )
        : mapping.regions,
      source: sourceOf(mapping),
    }
  }

  #regions(value: JsonValue): string[] {
    const { regions, regionsColumn } = this.mapping
    const named = value === null ? (regions ?? []) : regionsIn(value)
    // Guessing "everywhere" could send a document where it must not go.
    if (named.length > 0) return named
    throw unmappable(
      `The column "${regionsColumn}" names no region. For a null, the mapping's "regions" are used.`,
    )
  }

  #keptText({ document, textLengths }: EarlierRow, at: number): string {
    const columns = this.mapping.text
    if (columns.length === 1) return document.text
    const spanOf = (lengths: number[]): number =>
      lengths.reduce((sum, length) => sum + (length && length + TEXT_SEPARATOR.length), 0)
    if (
      textLengths?.length !== columns.length ||
      spanOf(textLengths) !== document.text.length + TEXT_SEPARATOR.length
    ) {
      throw omitted(columns[at])
    }
    const start = spanOf(textLengths.slice(0, at))
    return document.text.slice(start, start + textLengths[at])
  }

  /** Each kind of column spells the placeholder in its own way: text, arrays of text or numbers, binary, hstore. */
  #isOmitted(column: string): boolean {
    const marker = this.mapping.unavailableValue
    const bytes = Buffer.from(marker)
    const spellings = [
      marker,
      [marker],
      [...bytes],
      bytes.toString('base64'),
      JSON.stringify({ [marker]: marker }),
    ]
    return spellings.some((spelling) => isDeepStrictEqual(this.#value(column), spelling))
  }

  #name(column: string, rule: string): string {
    const value = this.#value(column)
    if ((typeof value === 'string' && value !== '' && !this.#isOmitted(column)) || typeof value === 'number')
      return String(value)
    throw unmappable(`The column "${column}" holds no text or number. ${rule}`)
  }

  #value(column: string): JsonValue {
    if (Object.hasOwn(this.#columns, column)) return this.#columns[column]
    throw unmappable(
      `The row has no column "${column}", only ${Object.keys(this.#columns).join(', ').slice(0, 500)}.`,
    )
  }
}

function omitted(column: string): NearsideError {
  return unmappable(
    `The event leaves out the large column "${column}", and its last value is not stored here. ` +
      'Set REPLICA IDENTITY FULL on the table, and update the row again.',
  )
}

/** The `source` of a table's documents. */
export function sourceOf(mapping: Mapping): string {
  return `debezium:${mapping.table}`
}
