import { setImmediate } from 'node:timers/promises'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import { assert } from '../../shared/base/errors.ts'
import type { Embedder, TokenCounter } from '../../shared/model/model.ts'
import { type Findings, findingsOf } from '../../shared/shard/findings.ts'
import { type FusedHit, type FusedQuery, fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import { keywordTexts } from '../../shared/shard/keyword-text.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { quantize } from '../../shared/shard/sq8.ts'
import { type Chunk, searchableText } from '../../shared/wire/chunk.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { CorpusDocument } from './collection.ts'

/** A candidate as an edge returns it, with its place in each leg. */
export type FoundCandidate = Candidate & Pick<FusedHit, 'vector' | 'keyword'>

export interface IndexingOptions {
  /** Without vectors, only keyword searches make sense, and nothing is embedded. */
  vectors: boolean
  onProgress?: (documentsDone: number) => void
}

/** Documents embedded at once: enough to keep every thread busy while a batch ends. */
const BATCH_DOCUMENTS_PER_THREAD = 16

/** A corpus in one shard, chunked, embedded and searched as ingest and an edge would. */
export class FirstStage {
  readonly shard: Shard
  readonly tokenizer: TokenCounter
  readonly #documents = new Map<string, { title?: string; chunks: Chunk[] }>()

  private constructor(shard: Shard, tokenizer: TokenCounter) {
    this.shard = shard
    this.tokenizer = tokenizer
  }

  static async build(
    corpus: readonly CorpusDocument[],
    embedder: Embedder,
    { vectors, onProgress }: IndexingOptions,
  ): Promise<FirstStage> {
    // A shard wants a vector for every chunk, and one dimension is the least that it takes.
    const model = vectors ? embedder.identity : { ...embedder.identity, dimension: 1 }
    const embed = async (texts: string[]): Promise<Float32Array[]> =>
      vectors
        ? (await embedder.embed(texts, 'passage')).map(({ vector }) => vector)
        : texts.map(() => Float32Array.of(1))
    const window = { tokenizer: embedder.tokenizer, tokensMax: embedder.textTokensMax }

    const stage = new FirstStage(Shard.create(loadShardKernel(), model), embedder.tokenizer)
    const batchSize = BATCH_DOCUMENTS_PER_THREAD * embedder.concurrency
    for (let start = 0; start < corpus.length; start += batchSize) {
      const batch = await Promise.all(
        corpus.slice(start, start + batchSize).map(async (document) => {
          const chunks = chunkDocument(document, window)
          const texts = chunks.map((chunk) => searchableText(document.title, chunk))
          return { ...document, chunks, embedded: await embed(texts) }
        }),
      )
      // In the corpus's order, so that every run builds the same graph.
      for (const { id, title, chunks, embedded } of batch) {
        stage.#documents.set(id, { title, chunks })
        stage.shard.upsert({
          id,
          chunks: keywordTexts({ title }, chunks).map((text, at) => ({
            ...text,
            vector: quantize(embedded[at]),
          })),
        })
      }
      onProgress?.(start + batch.length)
      // Cached vectors arrive without a wait, which would starve the progress bar's timer.
      await setImmediate()
    }
    while (stage.shard.maintain());
    return stage
  }

  find(query: FusedQuery): Findings & { candidates: FoundCandidate[] } {
    const hits = [this.shard.search(toShardQuery(query))]
    const candidates = fuse(hits, query).map(({ chunk, ...hit }) => ({
      ...this.read({ documentId: hit.documentId, from: chunk, to: chunk + 1 })[0],
      ...hit,
    }))
    return { ...findingsOf(hits), candidates }
  }

  search(query: FusedQuery): FoundCandidate[] {
    return this.find(query).candidates
  }

  read({ documentId, from, to }: ChunkRange): Candidate[] {
    const document = this.#documents.get(documentId)
    assert(document, 'the shard holds only documents of the corpus')
    return document.chunks.slice(from, to).map(({ text, headings, page }, at) => ({
      ...{ id: `${documentId}#${from + at}`, documentId, version: null, score: 0 },
      ...{ title: document.title, headings, page, text, metadata: {} },
    }))
  }
}
