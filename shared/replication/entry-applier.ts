import { assert } from '../base/errors.ts'
import { keywordTexts } from '../shard/keyword-text.ts'
import type { Shard, StagedDocument } from '../shard/shard.ts'
import type { LogEntry } from './log-entry.ts'

// An insertion takes about half a millisecond, so a search waits a few at most.
const CHUNKS_PER_SLICE = 6

/** Applies log entries to a shard engine, for replicas and for the snapshot builder alike. */
export class EntryApplier {
  readonly shard: Shard
  #unfinished: StagedDocument | null = null

  constructor(shard: Shard) {
    this.shard = shard
  }

  /** A shard cannot be serialized between two records of a document. */
  get midDocument(): boolean {
    return this.#unfinished !== null
  }

  /**
   * Does the costly work unseen, calling `pause` between slices.
   * The function returned makes the whole entry visible in one cheap step.
   */
  async stage(entry: LogEntry, pause: () => Promise<void>): Promise<() => void> {
    const steps: Array<() => void> = []
    let added = 0
    for (const record of entry.records) {
      if (record.op === 'delete' || record.firstChunk === 0) {
        this.#unfinished?.abort()
        this.#unfinished = record.op === 'upsert' ? this.shard.stage(record.id) : null
      }
      if (record.op === 'delete') {
        steps.push(() => this.shard.delete(record.id))
        continue
      }
      const staged = this.#unfinished
      assert(staged !== null, 'a later record of a document follows its first')
      for (const text of keywordTexts(record.fields, record.chunks, record.firstChunk)) {
        staged.add({ vector: entry.vectors[added], ...text })
        added += 1
        if (added % CHUNKS_PER_SLICE === 0) await pause()
      }
      if (!record.last) continue
      this.#unfinished = null
      steps.push(() => staged.commit(record.fields.metadata))
    }
    return () => {
      for (const step of steps) step()
    }
  }
}
