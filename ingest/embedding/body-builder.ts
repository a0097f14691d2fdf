import { LRUCache } from 'lru-cache'
import pLimit from 'p-limit'
import { searchableText } from '../../shared/chunking/chunk.ts'
import { messageOf, NearsideError } from '../../shared/errors.ts'
import type { Counter } from '../../shared/telemetry/metrics.ts'
import type { Bodies, Shelf } from '../stores/bodies.ts'
import type { Body } from '../stores/body-codec.ts'
import { digestOf } from '../stores/digest.ts'
import type { DocumentText, IngestModel } from './models.ts'

// Enough texts to keep every core busy, and few enough that tenants take turns.
const TEXTS_PER_CALL = 32
const CALLS_PER_TENANT = 2

/** Vectors lately computed or under way, by tenant, model and text. About 30 MB at most. */
export type RecentVectors = LRUCache<string, Promise<Float32Array>>

export function recentVectors(): RecentVectors {
  return new LRUCache({ max: 16_384, ttl: 10 * 60_000, ttlAutopurge: true })
}

export function contentOf({ text, format, title }: DocumentText): string {
  return digestOf(text, format, title ?? null)
}

export interface BodyBuilderParts {
  shelf: Shelf
  model: IngestModel
  bodies: Bodies
  recent: RecentVectors
  chunksCounter: Counter
  signal: AbortSignal
}

interface Wanted {
  text: string
  resolve(vector: Float32Array): void
  reject(error: unknown): void
}

/** Chunks and embeds one tenant's documents, and embeds no text whose vector can be found. */
export class BodyBuilder {
  readonly #parts: BodyBuilderParts
  readonly #calls = pLimit(CALLS_PER_TENANT)
  readonly #waiting: Wanted[] = []

  constructor(parts: BodyBuilderParts) {
    this.#parts = parts
  }

  get shelf(): Shelf {
    return this.#parts.shelf
  }

  /** `earlier` is the document's last version, whose unchanged chunks keep their vectors. */
  async build(document: DocumentText, earlier?: { title?: string; body: Body }): Promise<Body> {
    const { shelf, model, bodies, chunksCounter } = this.#parts
    const twin = await bodies.getByContent(shelf, contentOf(document))
    if (twin !== null) {
      chunksCounter.add({ vector: 'reused' }, twin.chunks.length)
      return twin
    }
    const chunks = await model.chunk(document).catch((cause) => {
      throw new NearsideError('unreadable_file', `The text cannot be chunked: ${messageOf(cause)}`, { cause })
    })
    const known = new Map(
      earlier?.body.chunks.map((chunk, at) => [
        searchableText(earlier.title, chunk),
        earlier.body.vectors[at],
      ]),
    )
    const texts = chunks.map((chunk) => searchableText(document.title, chunk))
    const vectors = await Promise.all(texts.map((text) => this.#vectorOf(text, known.get(text))))
    return { text: document.text, chunks, vectors }
  }

  #vectorOf(text: string, known: Float32Array | undefined): Float32Array | Promise<Float32Array> {
    const { shelf, recent, chunksCounter } = this.#parts
    const key = digestOf(shelf.tenant, shelf.fingerprint, text)
    const found = known ?? recent.get(key)
    chunksCounter.add({ vector: found === undefined ? 'embedded' : 'reused' })
    if (found !== undefined) return found
    const vector = new Promise<Float32Array>((resolve, reject) =>
      this.#waiting.push({ text, resolve, reject }),
    )
    recent.set(key, vector)
    vector.catch(() => recent.delete(key))
    if (this.#calls.pendingCount === 0) void this.#calls(() => this.#embedWaiting())
    return vector
  }

  async #embedWaiting(): Promise<void> {
    const batch = this.#waiting.splice(0, TEXTS_PER_CALL)
    if (this.#waiting.length > 0) void this.#calls(() => this.#embedWaiting())
    if (batch.length === 0) return
    try {
      const { model, signal } = this.#parts
      signal.throwIfAborted()
      const texts = batch.map(({ text }) => text)
      const embeddings = await model.embedder.embed(texts, 'passage', signal)
      for (const [at, { resolve }] of batch.entries()) resolve(embeddings[at].vector)
    } catch (error) {
      for (const { reject } of batch) reject(error)
    }
  }
}
