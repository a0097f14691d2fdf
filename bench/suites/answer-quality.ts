// What reranking gains and what pruning keeps, by the trials of `nearside eval`, with every score cached.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import pLimit from 'p-limit'
import { openCrossEncoder, openEmbedder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { timedEmbedding } from '../../ops/eval/evaluate.ts'
import { ndcg } from '../../ops/eval/measures.ts'
import { type RerankKind, runTrial, type Trial } from '../../ops/eval/trial.ts'
import { draftOf } from '../../shared/answer/draft.ts'
import { judgeParts } from '../../shared/answer/material.ts'
import { toPassages } from '../../shared/answer/passages.ts'
import { contextBytes } from '../../shared/answer/prune/context.ts'
import { AnalysedPassages } from '../../shared/answer/rerank/analysed-passages.ts'
import { firstStageRanking, rerank } from '../../shared/answer/rerank/rerank.ts'
import type { CrossEncoder, Embedder } from '../../shared/model/model.ts'
import { answerSettingsSchema } from '../../shared/settings/answer.ts'
import { searchableText } from '../../shared/wire/chunk.ts'
import { type EmbeddedQuery, type LabelledSet, loadLabelledSet } from '../answers/labelled-set.ts'
import { withScoreCache } from '../answers/score-cache.ts'
import type { BenchOptions } from '../main.ts'

const QUESTIONS = 1000
const CONTEXT_TOKENS = [undefined, 200]

/** The model's queue is bounded. */
const inTurn = pLimit(16)

const mean = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0) / values.length
const row = (...cells: Array<string | number>): void => console.log(`| ${cells.join(' | ')} |`)

function heading(...cells: string[]): void {
  console.log(`\n| ${cells.join(' | ')} |\n|---${'|--:'.repeat(cells.length - 1)}|`)
}

/** The mean of the differences between two runs on the same queries, with its standard error. */
function gain(before: readonly number[], after: readonly number[]): string {
  const differences = after.map((value, at) => value - before[at])
  const centre = mean(differences)
  const error = Math.sqrt(mean(differences.map((one) => (one - centre) ** 2)) / (differences.length - 1))
  return `${centre.toFixed(4)} ± ${error.toFixed(4)}`
}

class Experiment {
  readonly #set: LabelledSet
  readonly #crossEncoder: CrossEncoder
  readonly #embedder: Embedder

  constructor(set: LabelledSet, crossEncoder: CrossEncoder, embedder: Embedder) {
    this.#embedder = embedder
    this.#set = set
    this.#crossEncoder = crossEncoder
  }

  trials(queries: readonly EmbeddedQuery[], kind: RerankKind, contextTokens?: number): Promise<Trial[]> {
    const answerSettings = answerSettingsSchema.parse({ contextTokens })
    const embed = timedEmbedding(this.#embedder)
    const pipeline = {
      firstStage: this.#set.firstStage,
      crossEncoder: this.#crossEncoder,
      embed,
      answerSettings,
    }
    return inTurn.map(queries, (query) => runTrial(pipeline, query, 'hybrid', kind))
  }

  /** Two orders that no request can ask for: by the cross-encoder alone, and by everything but it. */
  async ablation(
    query: EmbeddedQuery,
    by: 'model' | 'words',
  ): Promise<Pick<Trial, 'ranking' | 'rerankTokens'>> {
    const candidates = this.#set.candidatesFor(query)
    const texts = by === 'model' ? candidates.map((one) => searchableText(one.title, one)) : []
    const scores = await this.#crossEncoder.score(query.text, texts)
    const order =
      by === 'model'
        ? [...scores.keys()].sort((a, b) => scores[b].score - scores[a].score)
        : firstStageRanking(new AnalysedPassages(query.text, toPassages(candidates))).map(
            ({ index }) => index,
          )
    return {
      ranking: [...new Set(order.map((index) => candidates[index].documentId))],
      rerankTokens: scores.reduce((total, { tokens }) => total + tokens, 0),
    }
  }

  async reportRanking(name: string, queries: readonly EmbeddedQuery[], whole = false): Promise<void> {
    const ablated = (by: 'model' | 'words') => inTurn.map(queries, (query) => this.ablation(query, by))
    const runs = {
      'Hybrid search': await this.trials(queries, 'none'),
      'Reordered without the cross-encoder': await ablated('words'),
      'Default rerank': await this.trials(queries, 'default'),
      ...(whole && {
        'Full rerank': await this.trials(queries, 'full'),
        'Plain way': await ablated('model'),
      }),
    }
    heading(`${name}, ${queries.length} queries`, 'nDCG@10', 'Gain ± standard error', 'Tokens read')
    let first: number[] | undefined
    for (const [way, trials] of Object.entries(runs)) {
      const scores = trials.map(({ ranking }, at) => ndcg(ranking, queries[at].judgements, 10))
      const tokens = mean(trials.map(({ rerankTokens }) => rerankTokens))
      row(way, mean(scores).toFixed(4), first ? gain(first, scores) : '', tokens.toFixed(0))
      first ??= scores
    }
  }

  async reportContexts(): Promise<void> {
    const { queries, candidatesFor } = this.#set
    const report = (name: string, contexts: ReadonlyArray<{ holdsAnswer: boolean; bytes: number }>): void => {
      const held = 100 * mean(contexts.map(({ holdsAnswer }) => Number(holdsAnswer)))
      row(name, `${held.toFixed(1)}%`, mean(contexts.map(({ bytes }) => bytes)).toFixed(0))
    }
    heading(`Context, ${queries.length} SQuAD questions`, 'Holds an answer', 'Mean bytes')
    for (const count of [20, 5, 1]) {
      const contexts = queries.map((query) => {
        const passages = candidatesFor(query).slice(0, count)
        return {
          holdsAnswer: passages.some(({ text }) => query.answers.some((answer) => text.includes(answer))),
          bytes: contextBytes(passages.map(({ title = '', text }) => ({ label: title, text }))),
        }
      })
      report(`Hybrid search's top ${count}, whole`, contexts)
    }
    for (const kind of ['default', 'none'] as const) {
      for (const tokens of CONTEXT_TOKENS) {
        const contexts = (await this.trials(queries, kind, tokens)).flatMap(({ context }) => context ?? [])
        report(
          `${tokens ? `${tokens} tokens` : 'The default size'}, ${kind === 'none' ? 'no' : kind} rerank`,
          contexts,
        )
      }
    }
  }

  /** SciFact's annotators marked sets of sentences, each of which settles a claim. */
  async reportEvidence(file: string): Promise<void> {
    const marked: Array<{ 'query-id': string; rationales: string[][] }> = readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
    const settings = answerSettingsSchema.parse({})
    const outcomes = { 'Top 5 after reranking, whole': [], 'The default size': [] } as Record<
      string,
      number[][]
    >
    for (const query of this.#set.queries) {
      const sets = marked
        .filter((one) => one['query-id'] === query.id)
        .flatMap(({ rationales }) => rationales)
      if (sets.length === 0) continue
      const candidates = this.#set.candidatesFor(query)
      const task = { query: query.text, passages: toPassages(candidates, candidates) }
      const parts = await judgeParts(task, async (read) => ({
        ...(await rerank(read, { crossEncoder: this.#crossEncoder })),
        degraded: [],
      }))
      const [{ analysed, ranking }] = parts
      const contexts = [
        ranking.slice(0, 5).map(({ index }) => analysed.at(index)),
        draftOf(parts, task, settings, 1).sources,
      ]
      for (const [at, list] of Object.values(outcomes).entries()) {
        const holds = (sentence: string): boolean => contexts[at].some(({ text }) => text.includes(sentence))
        list.push([Number(sets.some((set) => set.every(holds))), contextBytes(contexts[at])])
      }
    }
    const claims = Object.values(outcomes)[0].length
    heading(`Context, ${claims} SciFact claims`, 'Holds the evidence', 'Mean bytes')
    for (const [name, list] of Object.entries(outcomes)) {
      row(
        name,
        `${(100 * mean(list.map(([held]) => held))).toFixed(1)}%`,
        mean(list.map(([, bytes]) => bytes)).toFixed(0),
      )
    }
  }
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const prepared = await prepareModel(DEFAULT_RERANKER)
  const model = await openCrossEncoder(prepared)
  const crossEncoder = withScoreCache(model, prepared)
  const embedder = await openEmbedder(await prepareModel(DEFAULT_EMBEDDER), {
    vectorCache: userCachePath('vectors'),
  })
  try {
    const squad = await loadLabelledSet(join(collections, 'squad-dev'), QUESTIONS, quick)
    const onSquad = new Experiment(squad, crossEncoder, embedder)
    await onSquad.reportRanking('SQuAD', squad.queries, true)
    await onSquad.reportContexts()

    const scifact = await loadLabelledSet(join(collections, 'scifact'), QUESTIONS, quick)
    const onScifact = new Experiment(scifact, crossEncoder, embedder)
    await onScifact.reportRanking('SciFact', scifact.queries)
    await onScifact.reportEvidence(join(collections, 'scifact/evidence-test.jsonl'))
  } finally {
    await Promise.all([model.close(), embedder.close()])
  }
}
