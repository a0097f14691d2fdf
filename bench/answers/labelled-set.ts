import { openEmbedder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, prepareModel } from '../../node/models/prepare.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { type JudgedQuery, readCollection } from '../../ops/eval/collection.ts'
import { FirstStage, type FoundCandidate } from '../../ops/eval/first-stage.ts'
import { sliceCollection } from '../../ops/eval/slice.ts'
import { CANDIDATES_WANTED } from '../../shared/answer/passages.ts'

export interface EmbeddedQuery extends JudgedQuery {
  vector: Float32Array
}

export interface LabelledSet {
  firstStage: FirstStage
  queries: EmbeddedQuery[]
  /** What a hybrid search gives the reranker. */
  candidatesFor(query: EmbeddedQuery): FoundCandidate[]
}

/** The test queries that `nearside eval --limit` picks, over the whole corpus, or a small one if `quick`. */
export async function loadLabelledSet(folder: string, limit: number, quick: boolean): Promise<LabelledSet> {
  const slice = quick ? { limit: 20, documents: 60 } : { limit }
  const { documents, queries } = sliceCollection(await readCollection(folder, 'test'), slice)
  const embedder = await openEmbedder(await prepareModel(DEFAULT_EMBEDDER), {
    vectorCache: userCachePath('vectors'),
  })
  try {
    const firstStage = await FirstStage.build(documents, embedder, { vectors: true })
    const embedded = await embedder.embed(
      queries.map(({ text }) => text),
      'query',
    )
    return {
      firstStage,
      queries: queries.map((query, at) => ({ ...query, vector: embedded[at].vector })),
      candidatesFor: ({ text, vector }) => firstStage.search({ text, vector, topK: CANDIDATES_WANTED }),
    }
  } finally {
    await embedder.close()
  }
}
