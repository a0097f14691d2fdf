import { ndcg } from '../../ops/eval/measures.ts'
import { counted } from '../../ops/sync/ingest-report.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import {
  COMPARED_QUERIES_MAX,
  type ComparedGeneration,
  type CompareRequest,
} from '../../shared/wire/rollout.ts'
import type { AdminClient } from '../admin/admin-client.ts'
import type { TestQuery } from '../admin/query-file.ts'
import { columns } from './status-lines.ts'

const DIFFERENT_SHOWN_MAX = 5

interface Side extends Omit<ComparedGeneration, 'results'> {
  role: string
  p50Ms: number
  p95Ms: number
  /** Null without labels. */
  ndcg: number | null
}

export interface Comparison {
  tenant: string
  region: string
  topK: number
  labelledQueries: number
  /** The mean share of a query's documents that both generations return. */
  overlap: number
  active: Side
  standby: Side
  queries: Array<{ query: string; overlap: number; active: string[]; standby: string[] }>
}

function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length
}

function overlapOf(a: readonly string[], b: readonly string[]): number {
  const longest = Math.max(a.length, b.length)
  return longest === 0 ? 1 : a.filter((id) => b.includes(id)).length / longest
}

function sideOf(
  role: string,
  { results, ...about }: ComparedGeneration,
  queries: readonly TestQuery[],
  topK: number,
): Side {
  const latenciesMs = results.map(({ latencyMs }) => latencyMs).sort((a, b) => a - b)
  const percentile = (share: number): number => latenciesMs[Math.ceil(share * latenciesMs.length) - 1]
  const scores = queries.flatMap(({ judgements }, at) =>
    judgements ? ndcg(results[at].documentIds, judgements, topK) : [],
  )
  return {
    role,
    ...about,
    p50Ms: percentile(0.5),
    p95Ms: percentile(0.95),
    ndcg: scores.length > 0 ? mean(scores) : null,
  }
}

export async function compare(
  admin: AdminClient,
  tenant: string,
  queries: readonly TestQuery[],
  options: Omit<CompareRequest, 'queries'> & { topK: number },
): Promise<Comparison> {
  const ask = (from: number): ReturnType<AdminClient['compare']> =>
    admin.compare(tenant, {
      ...options,
      queries: queries.slice(from, from + COMPARED_QUERIES_MAX).map(({ text }) => text),
    })
  const { region, active, standby } = await ask(0)
  for (let from = COMPARED_QUERIES_MAX; from < queries.length; from += COMPARED_QUERIES_MAX) {
    const more = await ask(from)
    if (more.active.generation !== active.generation || more.standby.generation !== standby.generation)
      throw new NearsideError(
        'wrong_state',
        "The tenant's generations changed during the comparison; run it again.",
      )
    active.results.push(...more.active.results)
    standby.results.push(...more.standby.results)
  }
  const each = queries.map(({ text }, at) => {
    const [a, b] = [active.results[at].documentIds, standby.results[at].documentIds]
    return { query: text, overlap: overlapOf(a, b), active: a, standby: b }
  })
  const { topK } = options
  return {
    tenant,
    region,
    topK,
    labelledQueries: queries.filter(({ judgements }) => judgements).length,
    overlap: mean(each.map(({ overlap }) => overlap)),
    active: sideOf('active', active, queries, topK),
    standby: sideOf(standby.role, standby, queries, topK),
    queries: each,
  }
}

export function comparisonLines(comparison: Comparison): string[] {
  const { tenant, region, topK, labelledQueries, overlap, active, standby, queries } = comparison
  const percent = (share: number): string => `${Math.round(share * 100)}%`
  const rows = [active, standby].map((side) => [
    side.role,
    side.model,
    String(side.shardCount),
    side.p50Ms.toFixed(1),
    side.p95Ms.toFixed(1),
    side.ndcg?.toFixed(3) ?? '',
  ])
  const different = queries
    .filter((query) => query.overlap < 1)
    .sort((a, b) => a.overlap - b.overlap)
    .slice(0, DIFFERENT_SHOWN_MAX)
    .map((query) => [percent(query.overlap), JSON.stringify(query.query)])
  const count = `${queries.length.toLocaleString('en')} ${queries.length === 1 ? 'query' : 'queries'}`
  return [
    `Tenant ${JSON.stringify(tenant)} in ${region}: ${count}, ${labelledQueries} with labels`,
    ...columns([
      ['', 'Model', 'Shards', 'p50 ms', 'p95 ms', labelledQueries > 0 ? `nDCG@${topK}` : ''],
      ...rows,
    ]),
    `Overlap of the top ${counted(topK, 'document')}: ${percent(overlap)}`,
    ...(different.length > 0 ? ['The least alike (--json has every ranking):', ...columns(different)] : []),
    'Latency is for embedding and searching, measured at ingest.',
  ]
}
