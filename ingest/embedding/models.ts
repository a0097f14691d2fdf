import { NearsideError } from '../../shared/base/errors.ts'
import type { Embedder, ModelIdentity } from '../../shared/model/model.ts'
import type { Chunk, TextFormat } from '../../shared/wire/chunk.ts'
import type { EmbeddingQueue } from './embedding-queue.ts'

export interface DocumentText {
  text: string
  format: TextFormat
  title?: string
}

/** An embedder, and a chunker that counts in its tokens. Neither may block the event loop for long. */
export interface IngestModel {
  embedder: Embedder
  /** The way to the embedder for a tenant's passages. */
  queue: EmbeddingQueue
  /** A status under 429 is the document's own fault. After any other failure, try again. */
  chunk(document: DocumentText, options: { chunksMax?: number; signal: AbortSignal }): Promise<Chunk[]>
}

export interface IngestModels {
  /** What a new tenant gets. */
  standard: IngestModel
  /** By hub name or folder. */
  load(name: string): Promise<IngestModel>
}

/** The model that a generation was built with, and never another of the same name. */
export async function modelFor(models: IngestModels, wanted: ModelIdentity): Promise<IngestModel> {
  if (models.standard.embedder.identity.fingerprint === wanted.fingerprint) return models.standard
  const model = await models.load(wanted.name)
  const found = model.embedder.identity
  if (found.fingerprint === wanted.fingerprint) return model
  const describe = ({ name, pooling, fingerprint }: ModelIdentity): string =>
    `${name} (${pooling} pooling, ${fingerprint.slice(0, 12)})`
  throw new NearsideError(
    'model_mismatch',
    `The tenant was embedded with ${describe(wanted)}, but that name now gives ${describe(found)}. ` +
      'Restore the model, or rebuild the tenant with `nearside tenant set --model`.',
  )
}
