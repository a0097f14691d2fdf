import { type EmbedderOptions, openEmbedder } from '../../node/models/pool.ts'
import { type PreparedModel, prepareModel } from '../../node/models/prepare.ts'
import { connectRemoteEmbedder } from '../../node/models/remote/remote-embedder.ts'
import type { RemoteModelSettings } from '../../node/models/remote/remote-server.ts'
import type { Resources } from '../../node/server/resources.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { openChunker } from './chunk-pool.ts'
import { EmbeddingQueue } from './embedding-queue.ts'
import type { IngestModel, IngestModels } from './models.ts'

// A server gains from batches, unlike the threads here.
const REMOTE_TEXTS_PER_CALL = 32

export interface IngestModelOptions extends EmbedderOptions {
  /** What a new tenant gets. */
  standard: PreparedModel
  /** For the models that tenants name. */
  runtime?: RuntimeName
  /** A server that embeds with the standard model. */
  remote?: RemoteModelSettings
  /** Awaited before a tenant's own model is first used. */
  onLoad?(prepared: PreparedModel): Promise<void>
}

/** Opens the standard model now, and any other when a tenant first needs it. All close with `resources`. */
export async function openIngestModels(
  options: IngestModelOptions,
  resources: Resources,
): Promise<IngestModels> {
  async function open(prepared: PreparedModel, remote?: RemoteModelSettings): Promise<IngestModel> {
    // Beside a remote server, the local model only checks its vectors.
    const pool = { background: true, ...options, threads: remote ? 1 : options.threads }
    const local = resources.keep(await openEmbedder(prepared, pool), (embedder) => embedder.close())
    const embedder = remote ? await connectRemoteEmbedder(remote, local) : local
    const queue = new EmbeddingQueue(embedder, remote ? (remote.batchTextsMax ?? REMOTE_TEXTS_PER_CALL) : 1)
    return { embedder, queue, chunk: openChunker(prepared, resources) }
  }

  const standard = await open(options.standard, options.remote)
  const byFingerprint = new Map([[options.standard.identity.fingerprint, Promise.resolve(standard)]])
  return {
    standard,
    async load(name) {
      const prepared = await prepareModel(name, { runtime: options.runtime })
      const { fingerprint } = prepared.identity
      const opening =
        byFingerprint.get(fingerprint) ??
        Promise.resolve(options.onLoad?.(prepared)).then(() => open(prepared))
      byFingerprint.set(fingerprint, opening)
      opening.catch(() => byFingerprint.delete(fingerprint))
      return opening
    },
  }
}
