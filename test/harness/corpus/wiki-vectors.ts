import { join } from 'node:path'
import { openEmbedder } from '../../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, prepareModel } from '../../../node/models/prepare.ts'
import { userCachePath } from '../../../node/system/user-cache.ts'
import type { Embedder, TextKind, TokenCounter } from '../../../shared/model/model.ts'
import { readTexts } from './rows.ts'

export interface WikiVectors {
  /** Whole passages, and the vectors of their openings. */
  texts: string[]
  vectors: Float32Array[]
  /** The collection's questions, and their vectors. */
  questions: string[]
  queries: Float32Array[]
}

const OPENING_TOKENS = 24
const BATCH_TEXTS = 500

/** Real MiniLM vectors for the first passages of `wiki-75k`. They are embedded once, then read from the cache. */
export async function loadWikiVectors(
  collections: string,
  { passages = 50_000, questions: questionCount = 1000, threads = undefined as number | undefined } = {},
): Promise<WikiVectors> {
  const texts = await readTexts(join(collections, 'wiki-75k/corpus.jsonl.gz'), passages)
  const questions = await readTexts(join(collections, 'wiki-75k/queries.jsonl'), questionCount)
  const model = await prepareModel(DEFAULT_EMBEDDER)
  const embedder = await openEmbedder(model, { vectorCache: userCachePath('vectors'), threads })
  try {
    const queries = await embedAll(embedder, questions, 'query')
    const openings = texts.map((text) => openingOf(text, embedder.tokenizer))
    return { texts, vectors: await embedAll(embedder, openings, 'passage'), questions, queries }
  } finally {
    await embedder.close()
  }
}

/** The whole words that fit in the first tokens. */
function openingOf(text: string, tokenizer: TokenCounter): string {
  const words = text.split(' ', OPENING_TOKENS)
  let tokens = 0
  const end = words.findIndex((word) => {
    tokens += tokenizer.count(word)
    return tokens > OPENING_TOKENS
  })
  return (end < 0 ? words : words.slice(0, Math.max(1, end))).join(' ')
}

async function embedAll(embedder: Embedder, texts: string[], kind: TextKind): Promise<Float32Array[]> {
  const vectors: Float32Array[] = []
  let reportedAtMs = Date.now()
  while (vectors.length < texts.length) {
    const batch = await embedder.embed(texts.slice(vectors.length, vectors.length + BATCH_TEXTS), kind)
    vectors.push(...batch.map(({ vector }) => vector))
    if (Date.now() - reportedAtMs < 20_000) continue
    reportedAtMs = Date.now()
    console.error(`Embedded ${vectors.length} of ${texts.length}; later runs read them from the cache.`)
  }
  return vectors
}
