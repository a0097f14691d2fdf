import { DurableObject } from 'cloudflare:workers'
import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import type { FusedHit } from '../../shared/shard/fusion.ts'
import type { Position } from '../../shared/wire/position.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { Freshness, RetrievalQuery } from '../runtime/retriever.ts'
import { type CallResult, resultOf, retired, type ShardReply, unwrap } from './calls.ts'
import { repairing } from './damaged-storage.ts'
import {
  type Assignment,
  directoryStub,
  isConfigured,
  type ReplicaEnv,
  replicaSettings,
} from './environment.ts'
import { LoadedShard } from './loaded-shard.ts'
import { LocalCopy } from './local-copy.ts'
import { ShardService } from './shard-service.ts'

/** How long an erased object turns away requests that were routed to it before. */
const RETIRED_MS = 10_000

/** One replica of one shard of one generation of a tenant, in one region. `ShardService` does the work. */
export class ShardObject extends DurableObject<ReplicaEnv> {
  #copy: LocalCopy | undefined
  #service: ShardService | undefined
  #retiredUntilMs = 0

  search(
    assignment: Assignment,
    query: RetrievalQuery,
    freshness: Freshness,
    alone: boolean,
  ): Promise<CallResult<ShardReply>> {
    return this.#with(assignment, (service) => service.search(query, freshness, alone))
  }

  candidates(
    assignment: Assignment,
    hits: FusedHit[],
    sequence: number,
  ): Promise<CallResult<Array<Candidate | null>>> {
    return this.#with(assignment, (service) => service.candidates(hits, sequence))
  }

  read(
    assignment: Assignment,
    ranges: ChunkRange[],
    freshness: Freshness,
  ): Promise<CallResult<Candidate[][]>> {
    return this.#with(assignment, (service) => service.read(ranges, freshness))
  }

  awaitPosition(assignment: Assignment, position: Position, waitMs: number): Promise<CallResult<boolean>> {
    return this.#with(assignment, (service) => service.awaitPosition(position, waitMs))
  }

  prepare(assignment: Assignment, waitMs: number): Promise<CallResult<number | null>> {
    // A rollback returns to a generation that was erased here.
    if (Number.isFinite(this.#retiredUntilMs)) this.#retiredUntilMs = 0
    return this.#with(assignment, (service) => service.prepare(waitMs))
  }

  compact(assignment: Assignment): Promise<CallResult<void>> {
    return this.#with(assignment, (service) => service.compact())
  }

  documentCount(): Promise<number> {
    return repairing(this.ctx, this.env, async () => (this.#isRetired ? 0 : this.#localCopy().documentCount))
  }

  /** Shows that the object can start. */
  async ping(): Promise<void> {}

  async erase(): Promise<void> {
    this.#retiredUntilMs = Number.POSITIVE_INFINITY
    try {
      await this.#service?.retire()
      // With no state to match, this drops whatever an earlier instance left in memory.
      LoadedShard.adopt(this.ctx.id.toString(), null)
      await this.ctx.storage.deleteAlarm()
      await this.ctx.storage.deleteAll()
    } finally {
      this.#copy = undefined
      this.#service = undefined
      this.#retiredUntilMs = Date.now() + RETIRED_MS
    }
  }

  /** Besides keeping a follower awake, this is how a copy that nobody knows of any more comes to be erased. */
  override async alarm(): Promise<void> {
    if (this.#isRetired) return
    await repairing(this.ctx, this.env, async () => {
      const { values } = this.#localCopy()
      const assignment = values.get('assignment')
      if (assignment === null || !isConfigured(this.env, this.ctx.id, assignment)) return this.erase()
      if (Date.now() >= this.#askAtMs) {
        // A directory that cannot answer is asked again next time.
        const wanted = await unwrap(directoryStub(this.env, assignment).wants(assignment)).catch(() => true)
        if (this.#isRetired) return
        if (!wanted) return this.erase()
        values.set('wantedAtMs', Date.now())
      }
      await this.ctx.storage.setAlarm(this.#askAtMs)
      await this.#with(assignment, (service) => service.onAlarm())
    })
  }

  get #isRetired(): boolean {
    return Date.now() < this.#retiredUntilMs
  }

  /** When to ask the directory whether it knows of this copy: once two compactions have been missed. */
  get #askAtMs(): number {
    return (this.#localCopy().values.get('wantedAtMs') ?? 0) + 2 * replicaSettings(this.env).sweepEveryMs
  }

  #localCopy(): LocalCopy {
    this.#copy ??= new LocalCopy(this.ctx.storage)
    return this.#copy
  }

  #serviceFor(assignment: Assignment): ShardService {
    if (this.#isRetired) throw retired()
    if (this.#service !== undefined) return this.#service
    const copy = this.#localCopy()
    if (copy.values.get('wantedAtMs') === null) {
      copy.values.set('assignment', assignment)
      copy.values.set('wantedAtMs', Date.now())
      void this.ctx.storage.setAlarm(this.#askAtMs)
    }
    this.#service = new ShardService(this.ctx, this.env, assignment, copy)
    return this.#service
  }

  #with<Value>(
    assignment: Assignment,
    work: (service: ShardService) => Value | Promise<Value>,
  ): Promise<CallResult<Value>> {
    return resultOf(() => repairing(this.ctx, this.env, async () => work(this.#serviceFor(assignment))))
  }
}
