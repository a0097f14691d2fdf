import { DurableObject } from 'cloudflare:workers'
import type { Position } from '../../shared/replication/position.ts'
import type { FusedHit } from '../../shared/shard/fusion.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import { type Outcome, outcomeOf, retired, type ShardReply, type ShardSearch } from './calls.ts'
import type { Assignment, ReplicaEnv } from './environment.ts'
import { LocalCopy } from './local-copy.ts'
import { ShardService } from './shard-service.ts'

/** One replica of one shard of one generation of a tenant, in one region. `ShardService` does the work. */
export class ShardObject extends DurableObject<ReplicaEnv> {
  #copy: LocalCopy | undefined
  #service: ShardService | undefined
  #erased = false

  search(assignment: Assignment, request: ShardSearch): Promise<Outcome<ShardReply>> {
    return this.#with(assignment, (service) => service.search(request))
  }

  candidates(
    assignment: Assignment,
    hits: FusedHit[],
    sequence: number,
  ): Promise<Outcome<Array<Candidate | null>>> {
    return this.#with(assignment, (service) => service.candidates(hits, sequence))
  }

  reach(assignment: Assignment, position: Position, waitMs: number): Promise<Outcome<boolean>> {
    return this.#with(assignment, (service) => service.reach(position, waitMs))
  }

  prepare(assignment: Assignment, waitMs: number): Promise<Outcome<number | null>> {
    // A rollback returns to a generation that was erased here.
    if (this.#erased) [this.#erased, this.#copy, this.#service] = [false, undefined, undefined]
    return this.#with(assignment, (service) => service.prepare(waitMs))
  }

  sweep(assignment: Assignment): Promise<Outcome<void>> {
    return this.#with(assignment, (service) => service.sweep())
  }

  async documentCount(): Promise<number> {
    return this.#erased ? 0 : this.#localCopy().documentCount
  }

  async erase(assignment: Assignment): Promise<void> {
    await this.#with(assignment, (service) => {
      this.#erased = true
      return service.retire()
    })
    await this.ctx.storage.deleteAlarm()
    await this.ctx.storage.deleteAll()
  }

  override async alarm(): Promise<void> {
    const assignment = this.#erased ? null : this.#localCopy().values.get('assignment')
    if (assignment !== null) await this.#with(assignment, (service) => service.onAlarm())
  }

  #localCopy(): LocalCopy {
    this.#copy ??= new LocalCopy(this.ctx.storage)
    return this.#copy
  }

  #with<Value>(
    assignment: Assignment,
    work: (service: ShardService) => Value | Promise<Value>,
  ): Promise<Outcome<Value>> {
    return outcomeOf(async () => {
      if (this.#erased) throw retired()
      if (this.#service === undefined) {
        const copy = this.#localCopy()
        if (copy.values.get('assignment') === null) copy.values.set('assignment', assignment)
        this.#service = new ShardService(this.ctx, this.env, assignment, copy)
      }
      return work(this.#service)
    })
  }
}
