import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import { assert } from '../../shared/base/errors.ts'
import type { LogCursor, LogEntry } from '../../shared/replication/log-entry.ts'
import type { SnapshotPart } from '../../shared/replication/snapshot.ts'
import type { Assignment } from './environment.ts'
import {
  type ChunkPlace,
  type CopyRange,
  PASSAGE_TABLES,
  PassageRows,
  type StoredPassage,
  type StoredRun,
} from './passage-rows.ts'
import { StoredValues } from './stored-values.ts'

const TABLES = `${PASSAGE_TABLES}
  CREATE TABLE IF NOT EXISTS checkpoint (key INTEGER PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE IF NOT EXISTS journal (key INTEGER PRIMARY KEY, bytes BLOB NOT NULL);`
const BLOBS_PER_SLICE = 8

type BlobTable = 'checkpoint' | 'journal'

/** The rows of a table that count: keys from `first` up to `next`. */
interface KeyRange {
  first: number
  next: number
}

/** Saved in the same transaction as the rows that it describes, so a crash finds one whole state. */
export interface CopyState {
  cursor: LogCursor
  /** False until the copy has caught up. Before that it may hold deleted documents, and is not searched. */
  whole: boolean
  copies: CopyRange
  /** The shard engine's bytes. */
  checkpoint: KeyRange
  /** The log entries since the checkpoint. */
  journal: KeyRange
  /** Chunks and deletes in the journal, which is what replaying it costs. */
  journalWork: number
  /** About what the engine takes in memory. */
  engineBytes: number
}

interface Values {
  assignment: Assignment
  state: CopyState
  confirmedAtMs: number
  /** When the directory last showed that it knows of this copy. */
  wantedAtMs: number
}

const after = (range: KeyRange | undefined): KeyRange => ({ first: range?.next ?? 1, next: range?.next ?? 1 })

/** A shard as its Durable Object keeps it on disk: text, a checkpoint of the engine, and a journal. */
export class LocalCopy {
  readonly values: StoredValues<Values>
  readonly #storage: DurableObjectStorage
  readonly #passages: PassageRows
  #state: CopyState | null
  #mayHoldGarbage = true

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage
    this.values = new StoredValues(storage.sql)
    storage.sql.exec(TABLES)
    this.#passages = new PassageRows(storage.sql)
    this.#state = this.values.get('state')
  }

  /** Null until a snapshot, or the start of the log, has been installed. */
  get state(): CopyState | null {
    return this.#state
  }

  get #installed(): CopyState {
    assert(this.#state !== null, 'the copy is installed')
    return this.#state
  }

  get documentCount(): number {
    return this.#state === null ? 0 : this.#passages.count(this.#state.copies)
  }

  runs(ranges: readonly ChunkRange[]): Array<StoredRun | null> {
    return this.#state === null
      ? ranges.map(() => null)
      : this.#passages.readRanges(ranges, this.#state.copies)
  }

  passages(places: readonly ChunkPlace[], sequence: number): Array<StoredPassage | null> {
    if (this.#state === null) return places.map(() => null)
    return this.#passages.read(places, sequence, this.#state.copies)
  }

  *blobs(table: BlobTable): Generator<Uint8Array> {
    const { first, next } = this.#installed[table]
    for (let key = first; key < next; key += 1) {
      const query = `SELECT bytes FROM ${table} WHERE key = ?`
      for (const { bytes } of this.#storage.sql.exec<{ bytes: ArrayBuffer }>(query, key).toArray()) {
        yield new Uint8Array(bytes)
      }
    }
  }

  /** Commits an entry's text and the new position together. */
  append(entry: LogEntry, bytes: Uint8Array, cursor: LogCursor, engineBytes: number): void {
    const state = this.#installed
    this.#state = this.#storage.transactionSync(() => {
      const copies = this.#passages.write(entry.records, cursor.sequence, state.copies)
      const journal = entry.records.length > 0 ? this.#insert('journal', state.journal, bytes) : state.journal
      const journalWork = state.journalWork + Math.max(entry.vectors.length, entry.records.length)
      return this.#saved({ ...state, cursor, copies, journal, journalWork, engineBytes })
    })
    this.#mayHoldGarbage ||= entry.records.length > 0
  }

  markWhole(): void {
    if (this.#state?.whole === false) this.#state = this.#saved({ ...this.#state, whole: true })
  }

  /** Replaces the checkpoint and empties the journal. No entry may be appended meanwhile. */
  async writeCheckpoint(parts: Iterable<Uint8Array>): Promise<void> {
    await this.collectAllGarbage()
    this.#mayHoldGarbage = true
    let checkpoint = after(this.#installed.checkpoint)
    for (const bytes of parts) {
      checkpoint = this.#insert('checkpoint', checkpoint, bytes)
      await scheduler.wait(0)
    }
    const state = this.#installed
    this.#state = this.#saved({ ...state, checkpoint, journal: after(state.journal), journalWork: 0 })
  }

  /**
   * Writes a snapshot beside the present copy, which goes on serving. The function returned switches
   * to it. If `parts` throws, what was written is garbage.
   */
  async stageSnapshot(cursor: LogCursor, parts: AsyncIterable<SnapshotPart> | []): Promise<() => void> {
    await this.collectAllGarbage()
    this.#mayHoldGarbage = true
    let copies: CopyRange = { ...after(this.#state?.copies), unfinished: null }
    let checkpoint = after(this.#state?.checkpoint)
    let engineBytes = 0
    for await (const part of parts) {
      if (part.kind === 'index') {
        checkpoint = this.#insert('checkpoint', checkpoint, part.bytes)
        engineBytes += part.bytes.length
      } else {
        copies = this.#storage.transactionSync(() =>
          this.#passages.write(part.pieces, cursor.sequence, copies),
        )
      }
      await scheduler.wait(0)
    }
    return () => {
      const journal = after(this.#state?.journal)
      const before = this.#state
      const whole =
        before?.whole === true && cursor.checksum !== null && cursor.watermark >= before.cursor.watermark
      this.#state = this.#saved({ cursor, whole, copies, checkpoint, journal, journalWork: 0, engineBytes })
    }
  }

  /** For a copy that cannot be loaded. */
  abandon(): void {
    this.values.set('state', null)
    this.#state = null
    this.#mayHoldGarbage = true
  }

  /** Deletes a slice of the rows that no longer count, and says whether more may remain. */
  collectGarbage(): boolean {
    const nothing = after(undefined)
    this.#mayHoldGarbage &&=
      this.#passages.collectGarbage(this.#state?.copies ?? { ...nothing, unfinished: null }) ||
      this.#deleteOutside('checkpoint', this.#state?.checkpoint ?? nothing) ||
      this.#deleteOutside('journal', this.#state?.journal ?? nothing)
    return this.#mayHoldGarbage
  }

  /** Rows above a range would collide with the next ones written. */
  async collectAllGarbage(): Promise<void> {
    while (this.collectGarbage()) await scheduler.wait(0)
  }

  #saved(state: CopyState): CopyState {
    this.values.set('state', state)
    return state
  }

  #insert(table: BlobTable, range: KeyRange, bytes: Uint8Array): KeyRange {
    this.#storage.sql.exec(`INSERT INTO ${table} VALUES (?, ?)`, range.next, bytes)
    return { first: range.first, next: range.next + 1 }
  }

  #deleteOutside(table: BlobTable, { first, next }: KeyRange): boolean {
    const slice = `SELECT key FROM ${table} WHERE key < ? UNION ALL SELECT key FROM ${table} WHERE key >= ?`
    const query = `DELETE FROM ${table} WHERE key IN (${slice} LIMIT ${BLOBS_PER_SLICE}) RETURNING 1`
    return this.#storage.sql.exec(query, first, next).toArray().length > 0
  }
}
