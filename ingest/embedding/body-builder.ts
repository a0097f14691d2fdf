import { setImmediate as pause } from 'node:timers/promises'
import { LRUCache } from 'lru-cache'
import pLimit from 'p-limit'
import type { Counter } from '../../shared/base/metrics.ts'
import { searchableText } from '../../shared/wire/chunk.ts'
import type { Bodies, BodyNamespace } from '../stores/bodies.ts'
import type { Body } from '../stores/body-codec.ts'
import { digestOf } from '../stores/digest.ts'
import type { DocumentText, IngestModel } from './models.ts'

// Looking up a text's vector takes microseconds, and a document may have 60,000.
const CHUNKS_PER_PAUSE = 256

/** Vectors lately computed or under way, by tenant, model and text. About 30 MB at most. */
export type RecentVectors = LRUCache<string, Promise<Float32Array>>

export function recentVectors(): RecentVectors {
  return new LRUCache({ max: 16_384, ttl: 10 * 60_000, ttlAutopurge: true })
}

export function contentOf({ text, format, title }: DocumentText): string {
  return digestOf(text, format, title ?? null)
}

export interface BodyBuilderParts {
  namespace: BodyNamespace
  model: IngestModel
  bodies: Bodies
  recent: RecentVectors
  chunksCounter: Counter
  signal: AbortSignal
}

/** Chunks and embeds one tenant's documents, and embeds no text whose vector can be found. */
export class BodyBuilder {
  readonly #parts: BodyBuilderParts
  /** So that a tenant never has more than one of the chunking threads. */
  readonly #oneAtATime = pLimit(1)

  constructor(parts: BodyBuilderParts) {
    this.#parts = parts
  }

  get namespace(): BodyNamespace {
    return this.#parts.namespace
  }

  /**
   * `earlier` is the document's last version, whose unchanged chunks keep their vectors. Leave out
   * `chunksMax` for a document that was accepted before.
   */
  async build(
    document: DocumentText,
    earlier?: { title?: string; body: Body },
    chunksMax?: number,
  ): Promise<Body> {
    const { namespace, model, bodies, chunksCounter, signal } = this.#parts
    const twin = await bodies.getByContent(namespace, contentOf(document))
    if (twin !== null) {
      chunksCounter.add({ vector: 'reused' }, twin.chunks.length)
      return twin
    }
    const chunks = await this.#oneAtATime(() => {
      signal.throwIfAborted()
      return model.chunk(document, { chunksMax, signal })
    })
    const known = new Map(
      earlier?.body.chunks.map((chunk, at) => [
        searchableText(earlier.title, chunk),
        earlier.body.vectors[at],
      ]),
    )
    const vectors: Array<Float32Array | Promise<Float32Array>> = []
    for (const chunk of chunks) {
      const text = searchableText(document.title, chunk)
      if (vectors.push(this.#vectorOf(text, known.get(text))) % CHUNKS_PER_PAUSE === 0) await pause()
    }
    return { text: document.text, chunks, vectors: await Promise.all(vectors) }
  }

  #vectorOf(text: string, known: Float32Array | undefined): Float32Array | Promise<Float32Array> {
    const { namespace, model, recent, chunksCounter, signal } = this.#parts
    const key = digestOf(namespace.tenant, namespace.fingerprint, text)
    const found = known ?? recent.get(key)
    chunksCounter.add({ vector: found === undefined ? 'embedded' : 'reused' })
    if (found !== undefined) return found
    const vector = model.queue.embed(namespace.tenant, text, signal)
    recent.set(key, vector)
    vector.catch(() => recent.delete(key))
    return vector
  }
}
