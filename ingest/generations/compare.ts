/** Runs queries on two generations here in the core, so that no edge has to load a second model and index. */
import { setImmediate as pause } from 'node:timers/promises'
import type { z } from 'zod'
import { NearsideError } from '../../shared/base/errors.ts'
import { type FusedQuery, fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import type { ShardHits } from '../../shared/shard/query.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import type { ComparedGeneration, CompareResponse, compareRequestSchema } from '../../shared/wire/rollout.ts'
import type { IngestContext } from '../context.ts'
import { modelFor } from '../embedding/models.ts'
import { shardAddresses } from '../logs/generation-logs.ts'
import { ShardLog } from '../logs/shard-log.ts'
import { withCurrentShard } from '../snapshots/snapshot-builder.ts'
import type { Core } from '../stores/core.ts'
import type { TenantRecord } from '../stores/tenants.ts'

type Request = z.output<typeof compareRequestSchema>

interface Trial {
  query: FusedQuery
  embedMs: number
  searchMs: number
  hits: ShardHits[]
}

/** Each generation's trials. The models take turns, so that other work on the machine slows both alike. */
async function embedQueries(
  { models }: IngestContext,
  generations: readonly Generation[],
  { queries, mode, topK }: Request,
  signal: AbortSignal,
): Promise<Trial[][]> {
  const embedders = await Promise.all(
    generations.map(async ({ model }) =>
      mode === 'keyword' ? null : (await modelFor(models, model)).embedder,
    ),
  )
  // The first call may have to start a thread.
  for (const embedder of embedders) await embedder?.embed(['warm up'], 'query', signal)
  const trials = embedders.map((): Trial[] => [])
  for (const text of queries) {
    for (const [at, embedder] of embedders.entries()) {
      const startedAtMs = performance.now()
      const vector = (await embedder?.embed([text], 'query', signal))?.[0].vector
      const query = { vector, text: mode === 'vector' ? undefined : text, topK, maxPerDocument: 1 }
      trials[at].push({ query, embedMs: performance.now() - startedAtMs, searchMs: 0, hits: [] })
    }
  }
  return trials
}

async function fullestRegion(
  core: Core,
  tenant: string,
  generation: Generation,
): Promise<string | undefined> {
  const chunks = new Map<string, number>()
  for (const address of shardAddresses(core, tenant, generation)) {
    const log = await ShardLog.open(core.region(address.region), address)
    chunks.set(address.region, (chunks.get(address.region) ?? 0) + (log?.chunkTotal ?? 0))
  }
  return [...chunks].sort(([, a], [, b]) => b - a)[0]?.[0]
}

async function runOn(
  context: IngestContext,
  { tenant, region }: { tenant: string; region: string },
  { id, model, shards }: Generation,
  trials: readonly Trial[],
  signal: AbortSignal,
): Promise<ComparedGeneration> {
  // One shard at a time, so that memory does not grow with the tenant.
  for (let shard = 0; shard < shards; shard += 1) {
    const address = { region, tenant, generation: id, shard }
    const source = { jetstream: context.core.region(region), kernel: context.kernel, address, model, signal }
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
  const region = request.region ?? (await fullestRegion(context.core, tenant, { ...other, regions }))
  if (region === undefined || !regions.includes(region)) {
    const detail = `"region": both generations are only in ${regions.join(', ')}, not in "${region}".`
    throw new NearsideError('unknown_region', detail)
  }
  const [own, others] = await embedQueries(context, [active, other], request, signal)
  return {
    region,
    active: await runOn(context, { tenant, region }, active, own, signal),
    standby: { role, ...(await runOn(context, { tenant, region }, other, others, signal)) },
  }
}
