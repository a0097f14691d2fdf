import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { decodeEntry, LOG_START, type LogCursor } from '../../shared/replication/log-entry.ts'
import { listSnapshots, readSnapshot } from '../../shared/replication/snapshot.ts'
import { keywordTexts } from '../../shared/shard/keyword-text.ts'
import { regionStreams, shardSubject } from '../../shared/wire/subjects.ts'
import { isolateBudget } from '../runtime/isolate-budget.ts'
import type { Assignment } from './environment.ts'
import { LoadedShard, pause } from './loaded-shard.ts'
import type { LocalCopy } from './local-copy.ts'
import { type LogPlace, logLeadsTo } from './log-coverage.ts'

// Replaying this much of the journal adds about a third of a second to a cold start.
const JOURNAL_WORK_MAX = 600
// A checkpoint costs the whole shard, so a large one waits for more, and one that is catching up for far more.
const JOURNAL_SHARE_MAX = 0.01
const JOURNAL_SHARE_MAX_WHILE_BEHIND = 0.1

const UPGRADED_CHUNKS_PER_SLICE = 16

export interface ReplicaParts {
  objectId: string
  assignment: Assignment
  copy: LocalCopy
  pinned: boolean
  log: Logger
}

/** Keeps one shard's disk and memory in step with each other and with its log. */
export class Replica {
  /** Set to have the next quiet moment rewrite the checkpoint, and so drop replaced text. */
  checkpointWanted = false
  /** It changes results as a write does, so it is part of the revision. */
  upgradeSlices = 0
  readonly #parts: ReplicaParts
  readonly #damagedSnapshots = new Set<string>()
  #loaded: LoadedShard | null
  #loading: Promise<void> | null = null

  constructor(parts: ReplicaParts) {
    this.#parts = parts
    this.#loaded = LoadedShard.adopt(parts.objectId, parts.copy.state)
  }

  /** The engine, if it is in memory. */
  get loaded(): LoadedShard | null {
    return this.#loaded?.evicted === false ? this.#loaded : null
  }

  /** Loads the local copy, if there is one. A damaged copy is given up, to be fetched again. */
  async load(): Promise<void> {
    if (this.loaded !== null) return isolateBudget.touch(this.loaded)
    this.#loading ??= this.#loadFromDisk().finally(() => {
      this.#loading = null
    })
    await this.#loading
  }

  unload(): void {
    this.#loaded?.evict()
  }

  /** Unloads, also what is loading at this moment. */
  async close(): Promise<void> {
    await this.#loading?.catch(() => {})
    this.unload()
  }

  get log(): LogPlace {
    const { assignment } = this.#parts
    return { stream: regionStreams(assignment.region).log, subject: shardSubject('log', assignment) }
  }

  /** Makes sure that the log continues from the local copy. If not, it replaces the copy, but never by an older one. */
  async rejoin(jetstream: JetStreamHandle): Promise<void> {
    const { copy } = this.#parts
    await this.load()
    await copy.collectAllGarbage()
    const { stream, subject } = this.log
    const cursor = copy.state?.cursor
    if (cursor?.checksum) {
      // Trimming spares the oldest entry that a snapshot ends on, so a replica that can go on finds its own.
      const own = await jetstream.from(stream, subject, cursor.sequence)
      if (own?.seq === cursor.sequence && (await decodeEntry(own.data)).checksum === cursor.checksum) return
    }
    const watermark = cursor?.watermark ?? 0
    const tail = await jetstream.last(stream, subject)
    if (tail === null || (await decodeEntry(tail.data)).watermark < watermark) {
      throw new NearsideError('unavailable', "The region's log is missing, or has lost its end.")
    }
    const willDo = (start: LogCursor): Promise<boolean> => logLeadsTo(jetstream, this.log, start, watermark)
    if (await this.#installNewestSnapshot(jetstream, willDo)) return
    if (!(await willDo(LOG_START))) {
      throw new NearsideError('unavailable', 'The core has no whole copy of this shard.')
    }
    await this.#switchTo(await copy.stageSnapshot(LOG_START, []))
  }

  async apply(sequence: number, bytes: Uint8Array, behind: number): Promise<void> {
    const { copy } = this.#parts
    const entry = await decodeEntry(bytes)
    if (entry.previous !== copy.state?.cursor.checksum) {
      throw new NearsideError('corrupt_data', `The log has a gap before entry ${sequence}.`)
    }
    await this.#change(async (loaded) => {
      const { applier } = loaded
      const commit = await applier.stage(entry, pause)
      // No await between these two, so no search sees the index and the text disagree.
      copy.append(
        entry,
        bytes,
        { sequence, checksum: entry.checksum, watermark: entry.watermark },
        applier.shard.bytes,
      )
      commit()
    })
    if (behind > 0) await this.#checkpointIfDue(JOURNAL_SHARE_MAX_WHILE_BEHIND)
  }

  /** One slice of graph repair or clean-up; says whether more remains. */
  async maintain(caughtUp: boolean): Promise<boolean> {
    const repairing = await this.#change(async (loaded) => {
      return loaded.applier.shard.maintain({ thorough: false }) || (await this.#upgradeKeywords(loaded))
    })
    const more = this.#parts.copy.collectGarbage() || repairing
    return (caughtUp && (await this.#checkpointIfDue(JOURNAL_SHARE_MAX))) || more
  }

  /** Indexes a few chunks of an earlier release again, from their stored text, and says whether there were any. */
  async #upgradeKeywords(loaded: LoadedShard): Promise<boolean> {
    const { copy } = this.#parts
    const { shard, midDocument } = loaded.applier
    loaded.outdated ??= shard.outdatedDocuments().map((documentId) => ({ documentId, from: 0 }))
    const next = midDocument ? undefined : loaded.outdated.pop()
    if (next === undefined) return false
    const [run] = copy.runs([{ ...next, to: next.from + UPGRADED_CHUNKS_PER_SLICE }])
    if (run) shard.reindex(next.documentId, next.from, keywordTexts(run.fields, run.chunks, next.from))
    if (run?.chunks.length === UPGRADED_CHUNKS_PER_SLICE)
      loaded.outdated.push({ ...next, from: next.from + UPGRADED_CHUNKS_PER_SLICE })
    this.upgradeSlices += 1
    if (loaded.outdated.length > 0) return true
    while (shard.maintain()) await pause()
    await copy.writeCheckpoint(shard.serialize())
    return true
  }

  async #checkpointIfDue(shareMax: number): Promise<boolean> {
    const { copy } = this.#parts
    const work = copy.state?.journalWork ?? 0
    const applier = this.loaded?.applier
    if (applier === undefined || applier.midDocument) return false
    const workMax = Math.max(JOURNAL_WORK_MAX, shareMax * applier.shard.chunkCount)
    const due = work >= workMax || (this.checkpointWanted && work > 0)
    if (due) {
      await this.#change(async () => {
        while (applier.shard.maintain()) await pause()
        await copy.writeCheckpoint(applier.shard.serialize())
      })
      if (this.checkpointWanted) await copy.collectAllGarbage()
    }
    this.checkpointWanted = false
    return due
  }

  /** If `work` fails, the engine may be ahead of the disk, so it is dropped and loaded again. */
  async #change<Result>(work: (loaded: LoadedShard) => Promise<Result>): Promise<Result> {
    const { loaded } = this
    if (loaded === null) throw new NearsideError('unavailable', 'The shard was unloaded.')
    loaded.checksum = undefined
    try {
      const result = await loaded.use(() => work(loaded))
      loaded.checksum = this.#parts.copy.state?.cursor.checksum
      return result
    } catch (error) {
      loaded.evict()
      throw error
    }
  }

  async #loadFromDisk(): Promise<void> {
    const { objectId, assignment, copy, pinned, log } = this.#parts
    if (copy.state === null) return
    try {
      this.#loaded = await LoadedShard.load(objectId, copy, copy.state, { model: assignment.model, pinned })
    } catch (error) {
      if (!hasCode(error, 'corrupt_data')) throw error
      log.warn({ tenant: assignment.tenant, cause: error.message }, 'the local copy is damaged')
      copy.abandon()
    }
  }

  async #installNewestSnapshot(
    jetstream: JetStreamHandle,
    willDo: (start: LogCursor) => Promise<boolean>,
  ): Promise<boolean> {
    const { assignment, copy, log } = this.#parts
    for (const { manifest } of await listSnapshots(jetstream, assignment)) {
      if (manifest === null || this.#damagedSnapshots.has(manifest.id)) continue
      if (!(await willDo(manifest.cursor))) continue
      try {
        await this.#switchTo(
          await copy.stageSnapshot(manifest.cursor, readSnapshot(jetstream, assignment, manifest)),
        )
        return true
      } catch (error) {
        if (!hasCode(error, 'corrupt_data')) throw error
        log.warn({ tenant: assignment.tenant, cause: error.message }, 'a snapshot was refused')
        this.#damagedSnapshots.add(manifest.id)
      }
    }
    return false
  }

  /** The old engine goes before the new one loads, since both may not fit. */
  async #switchTo(install: () => void): Promise<void> {
    while (this.#loading !== null) await this.#loading
    this.unload()
    install()
    await this.load()
    if (this.loaded === null)
      throw new NearsideError('corrupt_data', "The snapshot's index cannot be loaded.")
  }
}
