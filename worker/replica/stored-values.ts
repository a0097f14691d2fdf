import { requireReadable } from '../../shared/base/format-version.ts'

/** Covers every table of both kinds of object. */
const STORAGE_FORMAT = 1

/** A Durable Object's few named JSON values, among them the format of its storage. */
export class StoredValues<Values extends object> {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
    sql.exec('CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value TEXT NOT NULL)')
    const format = this.#read<number>('format')
    if (format === null) this.#write('format', STORAGE_FORMAT)
    else requireReadable("edge's storage", format, STORAGE_FORMAT)
  }

  get<Name extends keyof Values & string>(name: Name): Values[Name] | null {
    return this.#read(name)
  }

  set<Name extends keyof Values & string>(name: Name, value: Values[Name] | null): void {
    this.#write(name, value)
  }

  #read<Value>(name: string): Value | null {
    const [row] = this.#sql.exec<{ value: string }>('SELECT value FROM meta WHERE name = ?', name).toArray()
    return row ? JSON.parse(row.value) : null
  }

  #write(name: string, value: unknown): void {
    this.#sql.exec('INSERT OR REPLACE INTO meta VALUES (?, ?)', name, JSON.stringify(value))
  }
}
