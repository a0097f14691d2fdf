/** Models on worker threads, a copy in each, behind the interfaces that the tiers use. */
import { availableParallelism } from 'node:os'
import { Piscina } from 'piscina'
import { NearsideError } from '../../shared/base/errors.ts'
import type { CrossEncoder, Embedding, PairScore, TextKind } from '../../shared/model/model.ts'
import { packagePath } from '../system/package-path.ts'
import { FairScheduler } from './fair-scheduler.ts'
import type { ModelReply, ModelTask, ThreadSetup } from './model-thread.ts'
import { expectTask, loadTokenizer, type PreparedModel } from './prepared-model.ts'
import type { PrefixedEmbedder } from './remote/remote-embedder.ts'
import { VectorCache } from './vector-cache.ts'

export { loadTokenizer }

export interface PoolOptions {
  /** By default, one for each core. */
  threads?: number
  /** On Linux, the threads yield the cores to other work, such as searches on the same machine. */
  background?: boolean
}

export interface EmbedderOptions extends PoolOptions {
  /** A folder in which to keep every vector computed, by convention `userCachePath('vectors')`. */
  vectorCache?: string
}

export interface Closable {
  close(): Promise<void>
}

/** Long enough that V8 optimizes the kernels before the first real call. */
const WARM_UP_TEXT = 'The quick brown fox jumps over the lazy dog. '.repeat(3)

class ModelThreads {
  readonly scheduler: FairScheduler
  readonly #pool: Piscina<ModelTask, ModelReply>
  #closed = false

  static async open(
    prepared: PreparedModel,
    warmUp: ModelTask,
    { threads = availableParallelism(), background = false }: PoolOptions,
  ): Promise<ModelThreads> {
    if (!Number.isInteger(threads) || threads < 1) {
      throw new NearsideError(
        'invalid_config',
        `A model needs a whole number of threads, at least 1, not ${threads}.`,
      )
    }
    const opened = new ModelThreads({ prepared, background }, threads)
    try {
      await Promise.all(Array.from({ length: threads }, () => opened.run(warmUp)))
    } catch (error) {
      await opened.close()
      throw error
    }
    return opened
  }

  private constructor(setup: ThreadSetup, threads: number) {
    this.scheduler = new FairScheduler(threads)
    this.#pool = new Piscina({
      filename: packagePath('dist/node/models/model-thread.js'),
      workerData: setup,
      minThreads: threads,
      maxThreads: threads,
      // The thread's script is built JavaScript, so it needs none of the parent's loaders.
      execArgv: [],
      recordTiming: false,
    })
    // A thread that dies fails its own task and is replaced; unheard, the event would end the process.
    this.#pool.on('error', () => {})
  }

  /** Takes no signal: Piscina would abort by killing the thread, and its model with it. */
  async run<Result extends Embedding | PairScore>(task: ModelTask): Promise<Result> {
    if (this.#closed) throw new NearsideError('unavailable', 'The model has been closed.')
    const reply = await this.#pool.run(task).catch((cause) => {
      throw this.#closed ? new NearsideError('unavailable', 'The model has been closed.', { cause }) : cause
    })
    if ('code' in reply) throw new NearsideError(reply.code, reply.detail)
    return reply.result as Result
  }

  async close(): Promise<void> {
    if (this.#closed) return
    this.#closed = true
    await this.#pool.destroy()
  }
}

export async function openEmbedder(
  prepared: PreparedModel,
  options: EmbedderOptions = {},
): Promise<PrefixedEmbedder & Closable> {
  expectTask(prepared, 'embedder')
  const tokenizer = await loadTokenizer(prepared)
  const cache = options.vectorCache === undefined ? undefined : new VectorCache(options.vectorCache, prepared)
  const threads = await ModelThreads.open(prepared, { text: WARM_UP_TEXT, kind: 'passage' }, options).catch(
    (error) => {
      cache?.close()
      throw error
    },
  )

  async function embedOne(text: string, kind: TextKind): Promise<Embedding> {
    const cached = cache?.get(text, kind)
    if (cached) return cached
    const embedding = await threads.run<Embedding>({ text, kind })
    cache?.put(text, kind, embedding)
    return embedding
  }

  return {
    identity: prepared.identity,
    prefixes: prepared.manifest.prefixes,
    runtime: prepared.runtime,
    tokenizer,
    textTokensMax: tokenizer.textTokensMax,
    concurrency: threads.scheduler.concurrency,
    embed: (texts, kind, signal) => threads.scheduler.map(texts, (text) => embedOne(text, kind), signal),
    async close(): Promise<void> {
      cache?.close()
      await threads.close()
    },
  }
}

export async function openCrossEncoder(
  prepared: PreparedModel,
  options: PoolOptions = {},
): Promise<CrossEncoder & Closable> {
  expectTask(prepared, 'cross-encoder')
  const tokenizer = await loadTokenizer(prepared)
  const threads = await ModelThreads.open(prepared, { query: 'Who jumps?', passage: WARM_UP_TEXT }, options)
  return {
    name: prepared.identity.name,
    tokenizer,
    pairTokensMax: prepared.manifest.tokensMax,
    concurrency: threads.scheduler.concurrency,
    score: (query, passages, signal) =>
      threads.scheduler.map(passages, (passage) => threads.run<PairScore>({ query, passage }), signal),
    close: () => threads.close(),
  }
}
