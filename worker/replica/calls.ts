/** What passes between the Worker and its Durable Objects. */
import { NearsideError } from '../../shared/base/errors.ts'
import type { Findings } from '../../shared/shard/findings.ts'
import type { ShardHits } from '../../shared/shard/query.ts'
import type { TenantDescriptor } from '../../shared/wire/descriptor.ts'
import { fromProblem, type Problem, toProblem } from '../../shared/wire/problem.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { LegRanks } from '../runtime/retriever.ts'

/** How long a Worker reuses a route without asking the directory. */
export const ROUTE_CACHE_MS = 1000

export interface TenantRoute {
  /** Null when the region has never heard of the tenant. */
  descriptor: TenantDescriptor | null
  /** When the core stopped writing to the generation, if this edge has yet to load the next. */
  supersededAtMs: number | null
  confirmedAtMs: number | null
  stale: boolean
}

export interface ShardReply {
  revision: string
  sequence: number
  stalenessMs: number | null
  stale: boolean
  cold: boolean
  /** Null when `knownRevision` is still current. */
  found: { hits: ShardHits } | ({ candidates: Candidate[]; ranks?: LegRanks[] } & Findings) | null
}

/** RPC keeps only an error's message, so an expected failure travels as a value. */
export type CallResult<Value> = { value: Value } | { problem: Problem }

export async function resultOf<Value>(work: () => Promise<Value>): Promise<CallResult<Value>> {
  try {
    return { value: await work() }
  } catch (error) {
    if (error instanceof NearsideError) return { problem: toProblem(error) }
    throw error
  }
}

export async function unwrap<Value>(call: Promise<CallResult<Value>>): Promise<Value> {
  const outcome = await call
  if ('problem' in outcome) throw fromProblem(outcome.problem)
  return outcome.value
}

/** A shard whose generation has been erased. The caller should look up the tenant's route again. */
export function retired(): NearsideError {
  return new NearsideError('unavailable', "The tenant's shards were just replaced; try again.", {
    extensions: { retired: true },
  })
}

export function isRetired(error: unknown): boolean {
  return error instanceof NearsideError && error.extensions.retired === true
}
