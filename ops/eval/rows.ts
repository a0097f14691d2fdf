import type { SearchMode } from '../../shared/wire/search.ts'
import type { JudgedQuery } from './collection.ts'
import { ndcg, recall, reciprocalRank } from './measures.ts'
import { UNANSWERABLE } from './own-questions.ts'
import { RANKING_DEPTH, type RerankKind, type Trial } from './trial.ts'

export interface Variant {
  mode: SearchMode
  rerank: RerankKind
}

/** The names in `--json`, `--min` and `--max`, with each one's heading and decimal places in the table. */
export const MEASURES = {
  ndcg: { heading: 'nDCG@10', decimals: 4 },
  recall: { heading: 'Recall@100', decimals: 4 },
  mrr: { heading: 'MRR@10', decimals: 4 },
  first: { heading: 'Right first', decimals: 3 },
  p50Ms: { heading: 'p50 ms', decimals: 1 },
  p95Ms: { heading: 'p95 ms', decimals: 1 },
  rerankTokens: { heading: 'Rerank tokens', decimals: 0 },
  answerInContext: { heading: 'Answer in context', decimals: 3 },
  contextBytes: { heading: 'Context bytes', decimals: 0 },
  answerQuoted: { heading: 'Answer quoted', decimals: 3 },
  refused: { heading: 'Refused', decimals: 3 },
  unanswerableRefused: { heading: 'Unanswerable refused', decimals: 3 },
} as const

export type MeasureName = keyof typeof MEASURES

/** A measure is null where it does not apply. */
export type Row = Variant & { name: string } & Record<MeasureName, number | null>

/** Such as `hybrid`, `hybrid+rerank` and `hybrid+full`. */
export function variantName({ mode, rerank }: Variant): string {
  return mode + { none: '', default: '+rerank', full: '+full' }[rerank]
}

function mean(values: readonly number[]): number | null {
  return values.length === 0 ? null : values.reduce((sum, value) => sum + value, 0) / values.length
}

/** `trials` has one for each query, in the same order. */
export function summarize(variant: Variant, queries: readonly JudgedQuery[], trials: readonly Trial[]): Row {
  const meanOf = (measure: typeof ndcg, depth: number): number | null =>
    mean(
      queries.flatMap(({ judgements }, at) =>
        judgements.size > 0 ? measure(trials[at].ranking, judgements, depth) : [],
      ),
    )
  const refusedShare = (isUnanswerable: boolean): number | null =>
    mean(
      trials.flatMap(({ refused }, at) =>
        refused !== undefined && (queries[at].kind === UNANSWERABLE) === isUnanswerable
          ? Number(refused)
          : [],
      ),
    )
  const latenciesMs = trials.map((trial) => trial.latencyMs).sort((a, b) => a - b)
  const percentile = (share: number): number => latenciesMs[Math.ceil(share * latenciesMs.length) - 1]
  const contexts = trials.flatMap((trial) => trial.context ?? [])
  return {
    name: variantName(variant),
    ...variant,
    ndcg: meanOf(ndcg, 10),
    recall: meanOf(recall, RANKING_DEPTH),
    mrr: meanOf(reciprocalRank, 10),
    first: meanOf(reciprocalRank, 1),
    p50Ms: percentile(0.5),
    p95Ms: percentile(0.95),
    rerankTokens: variant.rerank === 'none' ? null : mean(trials.map((trial) => trial.rerankTokens)),
    answerInContext: mean(contexts.map((context) => Number(context.holdsAnswer))),
    contextBytes: mean(contexts.map((context) => context.bytes)),
    answerQuoted: mean(contexts.map((context) => Number(context.quotesAnswer))),
    refused: refusedShare(false),
    unanswerableRefused: refusedShare(true),
  }
}

/** A row for each kind of question, named for the kind. */
export function summarizeKinds(
  variant: Variant,
  queries: readonly JudgedQuery[],
  trials: readonly Trial[],
): Row[] {
  return [...new Set(queries.flatMap(({ kind }) => kind ?? []))].map((name) => {
    const isOfKind = (_: unknown, at: number): boolean => queries[at].kind === name
    return { ...summarize(variant, queries.filter(isOfKind), trials.filter(isOfKind)), name }
  })
}

/** A Markdown table, padded to read well in a terminal, without the columns that no row has. */
export function formatRows(rows: readonly Row[], heading = 'Mode'): string {
  const names = (Object.keys(MEASURES) as MeasureName[]).filter((name) =>
    rows.some((row) => row[name] !== null),
  )
  const lines = [
    [heading, ...names.map((name) => MEASURES[name].heading)],
    ...rows.map((row) => [
      row.name,
      ...names.map((name) => row[name]?.toFixed(MEASURES[name].decimals) ?? ''),
    ]),
  ]
  const widths = lines[0].map((_, column) => Math.max(...lines.map((cells) => cells[column].length)))
  const rule = widths.map((width, column) => (column === 0 ? '-'.repeat(width) : ':'.padStart(width, '-')))
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column])
  return lines
    .toSpliced(1, 0, rule)
    .map((cells) => `| ${cells.map(pad).join(' | ')} |`)
    .join('\n')
}
