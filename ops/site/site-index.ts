import { setImmediate } from 'node:timers/promises'
import { openEmbedder } from '../../node/models/pool.ts'
import type { PreparedModel } from '../../node/models/prepared-model.ts'
import { VectorCache } from '../../node/models/vector-cache.ts'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { startProgress } from '../../node/system/progress.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { assert } from '../../shared/base/errors.ts'
import type { SiteDocument } from '../../shared/replication/site-format.ts'
import { keywordTexts } from '../../shared/shard/keyword-text.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { quantize, type Sq8Vector } from '../../shared/shard/sq8.ts'
import { searchableText } from '../../shared/wire/chunk.ts'

const TEXTS_PER_THREAD = 16
/** Fewer texts than this are done before a bar could be read. */
const PROGRESS_TEXTS_MIN = 50

export interface SiteIndex {
  shard: Shard
  /** Texts that the vector cache lacked. */
  embedded: number
}

/** Runs `use` on each slice of `items`, behind a progress bar. */
async function inSlices<Item>(
  label: string,
  unit: string,
  items: readonly Item[],
  sliceSize: number,
  use: (slice: Item[]) => void | Promise<void>,
): Promise<void> {
  const bar =
    items.length >= Math.max(PROGRESS_TEXTS_MIN, sliceSize)
      ? startProgress(label, items.length, unit)
      : undefined
  try {
    for (let start = 0; start < items.length; start += sliceSize) {
      await use(items.slice(start, start + sliceSize))
      bar?.update(Math.min(items.length, start + sliceSize))
      // The bar is drawn by a timer.
      await setImmediate()
    }
  } finally {
    bar?.stop()
  }
}

function textsOf({ fields, chunks }: SiteDocument): string[] {
  return chunks.map((chunk) => searchableText(fields.title, chunk))
}

/** Every vector is cached as it is computed, so a build that is interrupted or repeated goes on from there. */
async function vectorsOf(
  texts: ReadonlySet<string>,
  model: PreparedModel,
  threads: number | undefined,
): Promise<{ vectors: Map<string, Sq8Vector>; embedded: number }> {
  const vectors = new Map<string, Sq8Vector>()
  const cache = new VectorCache(userCachePath('vectors'), model)
  try {
    for (const text of texts) {
      const known = cache.get(text, 'passage')
      if (known !== undefined) vectors.set(text, quantize(known.vector))
    }
    const missing = [...texts].filter((text) => !vectors.has(text))
    if (missing.length === 0) return { vectors, embedded: 0 }
    const embedder = await openEmbedder(model, { threads: missing.length <= TEXTS_PER_THREAD ? 1 : threads })
    await inSlices('Embedding', 'chunks', missing, TEXTS_PER_THREAD * embedder.concurrency, async (slice) => {
      for (const [at, embedding] of (await embedder.embed(slice, 'passage')).entries()) {
        cache.put(slice[at], 'passage', embedding)
        vectors.set(slice[at], quantize(embedding.vector))
      }
    }).finally(() => embedder.close())
    return { vectors, embedded: missing.length }
  } finally {
    cache.close()
  }
}

/** The same documents always give the same shard. */
export async function indexDocuments(
  documents: readonly SiteDocument[],
  model: PreparedModel,
  threads?: number,
): Promise<SiteIndex> {
  const { vectors, embedded } = await vectorsOf(new Set(documents.flatMap(textsOf)), model, threads)
  const shard = Shard.create(loadShardKernel(), model.identity)
  await inSlices('Indexing', 'documents', documents, 500, (slice) => {
    for (const document of slice) {
      const chunks = keywordTexts(document.fields, document.chunks).map((text) => {
        const vector = vectors.get(text.text)
        assert(vector, 'every text has been embedded')
        return { ...text, vector }
      })
      shard.upsert({ id: document.id, metadata: document.fields.metadata, chunks })
    }
  })
  while (shard.maintain());
  return { shard, embedded }
}
