import { setImmediate } from 'node:timers/promises'
import { openCrossEncoder, openEmbedder } from '../../node/models/pool.ts'
import type { PreparedModel } from '../../node/models/prepared-model.ts'
import { startProgress } from '../../node/system/progress.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import type { Embedder } from '../../shared/model/model.ts'
import type { AnswerSettings } from '../../shared/settings/answer.ts'
import type { Collection, CorpusDocument } from './collection.ts'
import { FirstStage } from './first-stage.ts'
import type { Variant } from './rows.ts'
import { type Pipeline, runTrial, type Trial } from './trial.ts'

export interface EvaluationOptions {
  variants: readonly Variant[]
  embedder: PreparedModel
  /** Needed if any variant reranks. */
  reranker?: PreparedModel
  answerSettings: AnswerSettings
  threads?: number
}

export interface Evaluation {
  chunkCount: number
  /** For each variant, a trial of each query. */
  trials: Trial[][]
}

/** Queries run one at a time, so their latency has no queueing in it. Progress goes to standard error. */
export async function evaluate(collection: Collection, options: EvaluationOptions): Promise<Evaluation> {
  const { variants, reranker, answerSettings, threads } = options
  const vectors = variants.some(({ mode }) => mode !== 'keyword')
  const firstStage = await indexCorpus(collection.documents, options, vectors)
  const { queries } = collection
  // Never from the cache on disk, because the time counts towards latency.
  const embedder = await openEmbedder(options.embedder, { threads: 1 })
  const crossEncoder = reranker && (await openCrossEncoder(reranker, { threads }))
  const progress = startProgress('Searching', queries.length, 'queries')
  try {
    const trials = variants.map((): Trial[] => [])
    for (const [done, query] of queries.entries()) {
      const pipeline = { firstStage, embed: timedEmbedding(embedder), crossEncoder, answerSettings }
      for (const [index, { mode, rerank }] of variants.entries()) {
        trials[index].push(await runTrial(pipeline, query, mode, rerank))
      }
      progress.update(done + 1)
      // A search never waits, and the bar is drawn from a timer.
      await setImmediate()
    }
    return { chunkCount: firstStage.shard.chunkCount, trials }
  } finally {
    progress.stop()
    await Promise.all([embedder.close(), crossEncoder?.close()])
  }
}

async function indexCorpus(
  corpus: readonly CorpusDocument[],
  { embedder: model, threads }: EvaluationOptions,
  vectors: boolean,
): Promise<FirstStage> {
  const embedder = await openEmbedder(model, { threads, vectorCache: userCachePath('vectors') })
  const progress = startProgress('Indexing', corpus.length, 'documents')
  try {
    return await FirstStage.build(corpus, embedder, { vectors, onProgress: (done) => progress.update(done) })
  } finally {
    progress.stop()
    await embedder.close()
  }
}

/** Embeds each text once, for all the variants that search with it. */
export function timedEmbedding(embedder: Embedder): Pipeline['embed'] {
  const known = new Map<string, Awaited<ReturnType<Pipeline['embed']>>>()
  return async (text) => {
    const startedAtMs = performance.now()
    const embedding = known.get(text) ?? {
      vector: (await embedder.embed([text], 'query'))[0].vector,
      ms: performance.now() - startedAtMs,
    }
    known.set(text, embedding)
    return embedding
  }
}
