/** Runs queries on two generations here in the core, so that no edge has to load a second model and index. */
import { setImmediate as pause } from 'node:timers/promises'
import type { z } from 'zod'
import { NearsideError } from '../../shared/errors.ts'
import type { Generation } from '../../shared/replication/descriptor.ts'
import { type FusedQuery, fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import type { ShardHits } from '../../shared/shard/query.ts'
import type { ComparedGeneration, CompareResponse, compareRequestSchema } from '../../shared/wire/rollout.ts'
import type { IngestContext } from '../context.ts'
import { modelFor } from '../embedding/models.ts'
import { withCurrentShard } from '../snapshots/snapshot-builder.ts'
import type { TenantRecord } from '../stores/tenants.ts'

type Request = z.output<typeof compareRequestSchema>

interface Trial {
  query: FusedQuery
  embedMs: number
  searchMs: number
  hits: ShardHits[]
}

async function embedQueries(
  { models }: IngestContext,
  { model }: Generation,
  { queries, mode, topK }: Request,
  signal: AbortSignal,
): Promise<Trial[]> {
  const embedder = mode === 'keyword' ? null : (await modelFor(models, model)).embedder
  // The first call may have to start a thread.
  await embedder?.embed(['warm up'], 'query', signal)
  const trials: Trial[] = []
  for (const text of queries) {
    const startedAtMs = performance.now()
    const vector = (await embedder?.embed([text], 'query', signal))?.[0].vector
    const query = { vector, text: mode === 'vector' ? undefined : text, topK, maxPerDocument: 1 }
    trials.push({ query, embedMs: performance.now() - startedAtMs, searchMs: 0, hits: [] })
  }
  return trials
}

async function runOn(
  context: IngestContext,
  { tenant, region }: { tenant: string; region: string },
  generation: Generation,
  request: Request,
  signal: AbortSignal,
): Promise<ComparedGeneration> {
  const { id, model, shards } = generation
  const trials = await embedQueries(context, generation, request, signal)
  // One shard at a time, so that memory does not grow with the tenant.
  for (let shard = 0; shard < shards; shard += 1) {
    const address = { region, tenant, generation: id, shard }
    const source = { link: context.core.region(region), kernel: context.kernel, address, model, signal }
    await withCurrentShard(source, async (index) => {
      for (const trial of trials) {
        const startedAtMs = performance.now()
        trial.hits.push(index.search(toShardQuery(trial.query)))
        trial.searchMs = Math.max(trial.searchMs, performance.now() - startedAtMs)
        await pause(undefined, { signal })
      }
    })
  }
  const results = trials.map(({ query, hits, embedMs, searchMs }) => ({
    documentIds: fuse(hits, query).map(({ documentId }) => documentId),
    latencyMs: Math.round((embedMs + searchMs) * 100) / 100,
  }))
  return { generation: id, model: model.name, shardCount: shards, results }
}

export async function compareGenerations(
  context: IngestContext,
  { tenant, generation: active, standby }: TenantRecord,
  request: Request,
  signal: AbortSignal,
): Promise<CompareResponse> {
  const { queryCharsMax } = context.settings.limits
  if (request.queries.some((query) => [...query].length > queryCharsMax)) {
    const detail = `A query is over ${queryCharsMax} characters (queryCharsMax); shorten it.`
    throw new NearsideError('limit_exceeded', detail)
  }
  if (active === null || standby === undefined) {
    const remedy = 'Build a canary with `nearside tenant set TENANT --model NAME --canary`.'
    throw new NearsideError('wrong_state', `The tenant has no second generation to compare. ${remedy}`)
  }
  const { generation: other, role } = standby
  if (other === null)
    throw new NearsideError(
      'wrong_state',
      `The ${role} generation is not built yet; see \`nearside status\`.`,
    )
  const regions = other.regions.filter(
    (name) => active.regions.includes(name) && context.core.regions.includes(name),
  )
  const { region = regions[0] } = request
  if (!regions.includes(region)) {
    const detail = `"region": both generations are only in ${regions.join(', ')}, not in "${region}".`
    throw new NearsideError('unknown_region', detail)
  }
  return {
    region,
    active: await runOn(context, { tenant, region }, active, request, signal),
    standby: { role, ...(await runOn(context, { tenant, region }, other, request, signal)) },
  }
}
