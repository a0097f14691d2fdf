import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import { assert } from '../../shared/base/errors.ts'
import type { DocumentFields, LogRecord } from '../../shared/replication/log-entry.ts'
import type { Chunk } from '../../shared/wire/chunk.ts'

// A chunk's key is its copy's number times this, plus its index. 8 MiB of one-word sections stay below it.
const CHUNKS_PER_COPY = 2 ** 22
const ROWS_PER_SLICE = 128

export const PASSAGE_TABLES = `
  CREATE TABLE IF NOT EXISTS documents (
    copy INTEGER PRIMARY KEY, id TEXT NOT NULL, sequence INTEGER NOT NULL, fields TEXT NOT NULL);
  CREATE INDEX IF NOT EXISTS documents_by_id ON documents (id);
  CREATE TABLE IF NOT EXISTS chunks (key INTEGER PRIMARY KEY, chunk TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS discarded (copy INTEGER PRIMARY KEY);`

/**
 * Each version of a document is a numbered *copy*, and only those from `first` up to `next` count.
 * A snapshot is therefore written unseen above the range, and switched on by moving it.
 */
export interface CopyRange {
  first: number
  next: number
  /** The copy whose pieces are still arriving. It has chunks, but no row in `documents`. */
  unfinished: number | null
}

export interface ChunkPlace {
  documentId: string
  chunk: number
}

export interface StoredPassage {
  fields: DocumentFields
  chunk: Chunk
}

export interface StoredRun {
  fields: DocumentFields
  chunks: Chunk[]
}

/** The text of a shard, which stays in SQLite. Ids are stored as JSON, since they may hold a NUL. */
export class PassageRows {
  readonly #sql: SqlStorage

  constructor(sql: SqlStorage) {
    this.#sql = sql
  }

  /** Call inside a transaction. Returns the range that includes what was written. */
  write(records: readonly LogRecord[], sequence: number, before: CopyRange): CopyRange {
    const range = { ...before }
    for (const record of records) {
      if (record.op === 'delete' || record.firstChunk === 0) {
        if (range.unfinished !== null) this.#discard(range.unfinished)
        range.unfinished = record.op === 'upsert' ? range.next++ : null
      }
      if (record.op === 'delete') {
        this.#remove(record.id, range)
        continue
      }
      const copy = range.unfinished
      assert(copy !== null, 'a later piece of a document follows its first')
      for (const [at, chunk] of record.chunks.entries()) {
        const key = copy * CHUNKS_PER_COPY + record.firstChunk + at
        this.#sql.exec('INSERT INTO chunks VALUES (?, ?)', key, JSON.stringify(chunk))
      }
      if (!record.last) continue
      this.#remove(record.id, range)
      const row = [copy, JSON.stringify(record.id), sequence, JSON.stringify(record.fields)]
      this.#sql.exec('INSERT INTO documents VALUES (?, ?, ?, ?)', ...row)
      range.unfinished = null
    }
    return range
  }

  /** Null where the document is gone, or has been replaced since the log's `sequence`. */
  read(places: readonly ChunkPlace[], sequence: number, range: CopyRange): Array<StoredPassage | null> {
    const wanted = JSON.stringify(places.map(({ documentId, chunk }) => [JSON.stringify(documentId), chunk]))
    // One statement, since calling SQLite costs more than a lookup does. CROSS JOIN fixes the order of the loops.
    const rows = this.#sql.exec<{ at: number; fields: string; chunk: string }>(
      `SELECT wanted.key AS at, fields, chunk FROM json_each(?) AS wanted
       CROSS JOIN documents ON documents.id = json_extract(wanted.value, '$[0]')
       CROSS JOIN chunks ON chunks.key = copy * ${CHUNKS_PER_COPY} + json_extract(wanted.value, '$[1]')
       WHERE copy >= ? AND copy < ? AND sequence <= ?`,
      ...[wanted, range.first, range.next, sequence],
    )
    const passages = Array<StoredPassage | null>(places.length).fill(null)
    for (const { at, fields, chunk } of rows.toArray()) {
      passages[at] = { fields: JSON.parse(fields), chunk: JSON.parse(chunk) }
    }
    return passages
  }

  /** For each range, its document's fields and chunks, or null if there is no such document. */
  readRanges(ranges: readonly ChunkRange[], { first, next }: CopyRange): Array<StoredRun | null> {
    const ids = JSON.stringify([...new Set(ranges.map(({ documentId }) => JSON.stringify(documentId)))])
    const rows = this.#sql.exec<{ id: string; copy: number; fields: string }>(
      `SELECT documents.id, copy, fields FROM json_each(?) AS wanted
       CROSS JOIN documents ON documents.id = wanted.value WHERE copy >= ? AND copy < ?`,
      ...[ids, first, next],
    )
    const documents = new Map(
      rows.toArray().map(({ id, copy, fields }) => [JSON.parse(id), { copy, fields: JSON.parse(fields) }]),
    )
    const keysOf = ({ documentId, from, to }: ChunkRange): number[] => {
      const { copy } = documents.get(documentId) ?? {}
      const length = copy === undefined ? 0 : Math.min(to, CHUNKS_PER_COPY) - from
      return Array.from({ length }, (_, at) => (copy ?? 0) * CHUNKS_PER_COPY + from + at)
    }
    // Ranges overlap, and each row is read and parsed once.
    const found = this.#sql.exec<{ key: number; chunk: string }>(
      'SELECT chunks.key, chunk FROM json_each(?) AS wanted CROSS JOIN chunks ON chunks.key = wanted.value',
      JSON.stringify([...new Set(ranges.flatMap(keysOf))]),
    )
    const chunks = new Map<number, Chunk>(found.toArray().map(({ key, chunk }) => [key, JSON.parse(chunk)]))
    return ranges.map((range) => {
      const document = documents.get(range.documentId)
      return document
        ? { fields: document.fields, chunks: keysOf(range).flatMap((key) => chunks.get(key) ?? []) }
        : null
    })
  }

  count({ first, next }: CopyRange): number {
    const query = 'SELECT count(*) AS total FROM documents WHERE copy >= ? AND copy < ?'
    return this.#sql.exec<{ total: number }>(query, first, next).one().total
  }

  /** Deletes a slice of the rows that no longer count, and says whether there were any. */
  collectGarbage({ first, next }: CopyRange): boolean {
    const [discarded] = this.#sql.exec<{ copy: number }>('SELECT copy FROM discarded LIMIT 1').toArray()
    if (discarded !== undefined) {
      const more = this.#deleteCopies(discarded.copy, discarded.copy + 1)
      if (!more) this.#sql.exec('DELETE FROM discarded WHERE copy = ?', discarded.copy)
      return true
    }
    return this.#deleteCopies(0, first) || this.#deleteCopies(next, Number.MAX_SAFE_INTEGER / CHUNKS_PER_COPY)
  }

  #remove(id: string, range: CopyRange): void {
    const query = 'DELETE FROM documents WHERE id = ? AND copy >= ? RETURNING copy'
    const removed = this.#sql.exec<{ copy: number }>(query, JSON.stringify(id), range.first).toArray()
    for (const { copy } of removed) this.#discard(copy)
  }

  /** A small copy goes at once, and a large one in slices. */
  #discard(copy: number): void {
    const deleted = this.#deleteSlice('chunks', 'key', copy * CHUNKS_PER_COPY, (copy + 1) * CHUNKS_PER_COPY)
    if (deleted === ROWS_PER_SLICE) this.#sql.exec('INSERT OR IGNORE INTO discarded VALUES (?)', copy)
  }

  #deleteCopies(from: number, to: number): boolean {
    const chunks = this.#deleteSlice('chunks', 'key', from * CHUNKS_PER_COPY, to * CHUNKS_PER_COPY)
    return chunks + this.#deleteSlice('documents', 'copy', from, to) > 0
  }

  #deleteSlice(table: string, key: string, from: number, to: number): number {
    const slice = `SELECT ${key} FROM ${table} WHERE ${key} >= ? AND ${key} < ? LIMIT ${ROWS_PER_SLICE}`
    return this.#sql.exec(`DELETE FROM ${table} WHERE ${key} IN (${slice}) RETURNING 1`, from, to).toArray()
      .length
  }
}
