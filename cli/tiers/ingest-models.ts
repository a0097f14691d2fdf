import { Piscina } from 'piscina'
import { chunkDocument } from '../../ingest/chunking/chunker.ts'
import type { DocumentText, IngestModel, IngestModels } from '../../ingest/embedding/models.ts'
import type { Chunk } from '../../shared/chunking/chunk.ts'
import type { Embedder, RuntimeName } from '../../shared/model/model.ts'
import { connectRemoteEmbedder } from '../../shared/model/remote-embedder.ts'
import type { RemoteModelSettings } from '../../shared/model/remote-server.ts'
import { type EmbedderOptions, openEmbedder } from '../models/pool.ts'
import { type PreparedModel, prepareModel } from '../models/prepare.ts'
import { packagePath } from '../package-path.ts'
import type { Resources } from './resources.ts'

// A few milliseconds of chunking. Anything longer would hold up other tenants' writes, and goes to a thread.
const INLINE_CHARS_MAX = 16_384
// Two, so that one huge document does not block every other long one.
const CHUNK_THREADS_MAX = 2
const CHUNK_THREAD_IDLE_MS = 30_000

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

function withChunker(prepared: PreparedModel, embedder: Embedder, resources: Resources): IngestModel {
  const threads = new Piscina<DocumentText, Chunk[]>({
    filename: packagePath('dist/cli/tiers/chunk-thread.js'),
    workerData: prepared,
    minThreads: 0,
    maxThreads: CHUNK_THREADS_MAX,
    idleTimeout: CHUNK_THREAD_IDLE_MS,
    execArgv: [],
    recordTiming: false,
  })
  // A thread that dies fails its own task; unheard, the event would end the process.
  threads.on('error', () => {})
  resources.defer(() => threads.destroy())
  const options = { tokenizer: embedder.tokenizer, tokensMax: embedder.textTokensMax }
  return {
    embedder,
    chunk: async (document) =>
      document.text.length > INLINE_CHARS_MAX ? threads.run(document) : chunkDocument(document, options),
  }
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
    return withChunker(prepared, remote ? await connectRemoteEmbedder(remote, local) : local, resources)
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
