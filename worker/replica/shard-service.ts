import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { findingsOf } from '../../shared/shard/findings.ts'
import { type FusedHit, fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import type { Shard } from '../../shared/shard/shard.ts'
import type { Position } from '../../shared/wire/position.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import { toCandidate, toLegRanks } from '../runtime/candidates.ts'
import type { Freshness, RetrievalQuery } from '../runtime/retriever.ts'
import { connectToRegion } from './broker.ts'
import { retired, type ShardReply } from './calls.ts'
import { restartIfDamaged } from './damaged-storage.ts'
import { type Assignment, type ReplicaEnv, replicaLog, replicaSettings } from './environment.ts'
import { Follower } from './follower.ts'
import { KeepAlive, shardPollMs } from './keep-alive.ts'
import type { LocalCopy } from './local-copy.ts'
import { ENTRIES_HELD_MAX } from './log-coverage.ts'
import { Replica } from './replica.ts'

const COMPACT_WAIT_MS = 60_000

/** One shard at work: it answers from its replica, and follows the log for as long as it is asked. */
export class ShardService {
  readonly #copy: LocalCopy
  readonly #replica: Replica
  readonly #follower: Follower
  readonly #connect: () => Promise<JetStreamHandle>
  readonly #keepAlive: KeepAlive
  #erased = false

  constructor(state: DurableObjectState, env: ReplicaEnv, assignment: Assignment, copy: LocalCopy) {
    const log = replicaLog(env)
    this.#copy = copy
    const settings = replicaSettings(env)
    const pinned = settings.pinned.includes(assignment.tenant)
    this.#replica = new Replica({
      objectId: state.id.toString(),
      assignment,
      copy,
      pinned,
      log,
    })
    this.#connect = () => connectToRegion(env, assignment.region)
    this.#follower = new Follower({
      connect: this.#connect,
      session: (jetstream, signal) => this.#follow(jetstream, signal),
      failed: (error) => void restartIfDamaged(state, env, error),
      pollMs: shardPollMs,
      log,
      label: { tenant: assignment.tenant, shard: assignment.shard },
    })
    this.#follower.confirmedAtMs = copy.values.get('confirmedAtMs')
    this.#keepAlive = new KeepAlive({
      state,
      pinned,
      idleAfterMs: settings.idleAfterMs,
      start: () => this.#follower.start(),
      stop: () => void this.#follower.stop(),
      save: () => copy.values.set('confirmedAtMs', this.#follower.confirmedAtMs),
    })
  }

  /** A tenant's only shard is `alone`, and then fuses its hits and reads their text in the same call. */
  async search(query: RetrievalQuery, freshness: Freshness, alone: boolean): Promise<ShardReply> {
    const follower = this.#follower
    const cold = this.#replica.loaded === null || !follower.running
    return this.#serving(async () => {
      await this.#untilServable(freshness.coldWaitMs)
      const { maxStalenessMs, waitMs } = freshness
      if (maxStalenessMs !== undefined && !(await follower.confirm(maxStalenessMs, waitMs))) {
        const detail = `The replica cannot confirm that it is within "maxStalenessMs"${this.#because()}.`
        throw new NearsideError('not_caught_up', detail)
      }
      let shard = this.#servable()
      // Evicted or replaced while this request waited.
      while (shard === null)
        shard = await this.#untilServable(freshness.coldWaitMs).then(() => this.#servable())

      const { sequence = 0, checksum } = this.#copy.state?.cursor ?? {}
      const revision = `${checksum?.slice(0, 16) ?? ''}${this.#replica.upgradeSlices || ''}`
      const reply = { revision, sequence, stalenessMs: follower.stalenessMs, stale: follower.stale, cold }
      if (revision === query.knownRevision) return { ...reply, found: null }
      const hits = shard.search(toShardQuery(query))
      if (!alone) return { ...reply, found: { hits } }
      const fused = fuse([hits], query)
      const ranks = query.explain ? fused.map(toLegRanks) : undefined
      const candidates = this.candidates(fused, sequence).filter((candidate) => candidate !== null)
      return { ...reply, found: { candidates, ranks, ...findingsOf([hits]) } }
    })
  }

  /** It waits as a search does, so that a copy which has slept gives no document that was deleted meanwhile. */
  read(ranges: readonly ChunkRange[], { coldWaitMs }: Freshness): Promise<Candidate[][]> {
    return this.#serving(async () => {
      await this.#untilServable(coldWaitMs)
      return this.#copy.runs(ranges).map((run, at) => {
        const { documentId, from } = ranges[at]
        return (
          run?.chunks.map((chunk, offset) =>
            toCandidate({ documentId, chunk: from + offset }, run.fields, chunk),
          ) ?? []
        )
      })
    })
  }

  /** Null for a hit whose document has changed since the search at `sequence`: it may no longer match. */
  candidates(hits: readonly FusedHit[], sequence: number): Array<Candidate | null> {
    return this.#copy
      .passages(hits, sequence)
      .map((passage, at) => passage && toCandidate(hits[at], passage.fields, passage.chunk))
  }

  /** Whether the shard reflects `position` within `waitMs`. */
  awaitPosition(position: Position, waitMs: number): Promise<boolean> {
    const reached = (): boolean => this.#erased || (this.#copy.state?.cursor.watermark ?? -1) >= position
    return this.#serving(async () => (await this.#follower.until(reached, waitMs)) && !this.#erased)
  }

  /** Loads and catches up. Says how many documents there are, or null if it is not current yet. */
  prepare(waitMs: number): Promise<number | null> {
    return this.#serving(async () => {
      await this.#catchUp(waitMs)
      // The generation that this one replaces is current, so one that lags would bring deleted documents back.
      const isCurrent = this.#follower.following && (await this.#follower.confirm(0, waitMs))
      return isCurrent ? this.#copy.documentCount : null
    })
  }

  /** Catches up and rewrites the checkpoint, so that deleted text leaves even a shard that nobody searches. */
  async compact(): Promise<void> {
    this.#copy.values.set('wantedAtMs', Date.now())
    if (!this.#follower.running && !(await this.#hasNews().catch(brokerFailed))) return
    const [follower, replica] = [this.#follower, this.#replica]
    await this.#serving(async () => {
      await this.#catchUp(COMPACT_WAIT_MS)
      replica.checkpointWanted = true
      await follower.until(() => !replica.checkpointWanted || !follower.following, COMPACT_WAIT_MS)
    }, 'maintenance')
  }

  onAlarm(): void {
    this.#keepAlive.onAlarm()
  }

  async retire(): Promise<void> {
    this.#erased = true
    this.#keepAlive.end()
    await this.#follower.stop()
    await this.#replica.close()
  }

  async #serving<Result>(
    work: () => Promise<Result>,
    purpose: 'use' | 'maintenance' = 'use',
  ): Promise<Result> {
    if (this.#erased) throw retired()
    return this.#keepAlive.during(purpose, work)
  }

  async #catchUp(waitMs: number): Promise<void> {
    await this.#replica.load()
    await this.#follower.until(() => this.#follower.settled, waitMs)
  }

  #servable(): Shard | null {
    if (this.#erased) throw retired()
    if (this.#follower.following) this.#copy.markWhole()
    return this.#copy.state?.whole ? (this.#replica.loaded?.applier.shard ?? null) : null
  }

  async #untilServable(waitMs: number): Promise<void> {
    const follower = this.#follower
    const giveUpAtMs = Date.now() + waitMs
    const leftMs = (): number => giveUpAtMs - Date.now()
    const wasLoaded = this.#replica.loaded !== null
    const loading = this.#replica.load()
    if (!wasLoaded && !(await settlesWithin(loading, waitMs))) throw stillLoading()
    follower.start()
    const whole = (): boolean => this.#copy.state?.whole === true
    if (whole()) await follower.catchUpBriefly(leftMs())
    await follower.until(() => whole() || follower.following || follower.cutOff || this.#erased, leftMs())
    if (this.#servable() !== null || (whole() && leftMs() > 0)) return
    if (follower.fault === null) throw stillLoading()
    throw new NearsideError(
      'unavailable',
      `This edge has no copy of the tenant's documents${this.#because()}.`,
    )
  }

  #because(): string {
    return this.#follower.fault === null ? '' : `, and is not following NATS (${this.#follower.fault})`
  }

  async #hasNews(): Promise<boolean> {
    const { state } = this.#copy
    if (state === null || state.journalWork > 0) return state !== null
    const jetstream = await this.#connect()
    try {
      const { stream, subject } = this.#replica.log
      return (await jetstream.from(stream, subject, state.cursor.sequence + 1)) !== null
    } finally {
      jetstream.connection.close().catch(() => {})
    }
  }

  async #follow(jetstream: JetStreamHandle, signal: AbortSignal): Promise<void> {
    const replica = this.#replica
    const follower = this.#follower
    await replica.rejoin(jetstream)
    follower.notify()
    let lastBehind = 0
    // An evicted shard stays out until it is searched again, or two that do not fit would load in turn for ever.
    const stillLoaded = async (): Promise<boolean> => {
      if (replica.loaded === null && this.#keepAlive.hasCallers) await replica.load()
      if (replica.loaded === null) void follower.stop()
      return replica.loaded !== null
    }
    const range = {
      ...replica.log,
      afterSequence: this.#copy.state?.cursor.sequence ?? 0,
      batchMax: ENTRIES_HELD_MAX,
    }
    const handler = {
      async apply(sequence: number, bytes: Uint8Array, behind: number): Promise<void> {
        lastBehind = behind
        if (await stillLoaded()) await replica.apply(sequence, bytes, behind)
      },
      idle: async (): Promise<boolean> => {
        if (follower.following) this.#copy.markWhole()
        const caughtUp = lastBehind === 0 && follower.following
        const more = (await stillLoaded()) && (await replica.maintain(caughtUp || replica.checkpointWanted))
        follower.notify()
        return more
      },
    }
    await follower.read(jetstream, range, handler, signal)
  }
}

function brokerFailed(cause: unknown): never {
  throw new NearsideError('unavailable', `NATS did not answer: ${messageOf(cause)}`, { cause })
}

function stillLoading(): NearsideError {
  return new NearsideError('deadline_exceeded', 'The shard is still loading; try again, or raise "budgetMs".')
}

async function settlesWithin(work: Promise<unknown>, waitMs: number): Promise<boolean> {
  let timer = 0
  const late = new Promise<false>((resolve) => {
    timer = setTimeout(() => resolve(false), waitMs)
  })
  return Promise.race([work.then(() => true), late]).finally(() => clearTimeout(timer))
}
