/** Models in child processes, a copy in each, behind the interfaces that the tiers use. */
import { availableParallelism } from 'node:os'
import { z } from 'zod'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { CrossEncoder, Embedding, PairScore, TextKind } from '../../shared/model/model.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { FairScheduler } from './fair-scheduler.ts'
import type { ModelTask, ProcessSetup } from './model-process.ts'
import { ModelProcesses } from './model-processes.ts'
import { prepareNative } from './native/prepare-native.ts'
import { expectTask, loadTokenizer, type PreparedModel } from './prepared-model.ts'
import type { PrefixedEmbedder } from './remote/remote-embedder.ts'
import { DEVICES, type Device } from './settings.ts'
import { VectorCache } from './vector-cache.ts'

export interface PoolOptions {
  /** How many texts are computed at once. By default, one for each core. */
  threads?: number
  /** Yields the cores to other work, such as searches on the same machine. */
  background?: boolean
  /** By default `NEARSIDE_DEVICE`, and without that the processor, natively where that can be had. */
  device?: Device
}

export interface EmbedderOptions extends PoolOptions {
  /** A folder in which to keep every vector computed, by convention `userCachePath('vectors')`. */
  vectorCache?: string
}

export interface Pooled {
  readonly device: Device
  /** The processes that hold the model. */
  pids(): number[]
  close(): Promise<void>
}

/** Long enough that V8 optimizes the kernels before the first real call. */
const WARM_UP_TEXT = 'The quick brown fox jumps over the lazy dog. '.repeat(3)

const environmentSchema = z.object({ NEARSIDE_DEVICE: z.enum(DEVICES).optional() })

/** So that a runtime which cannot be fetched is tried, and reported, once. */
let nativeFault: string | undefined

async function start(setup: ProcessSetup, count: number, warmUp: ModelTask): Promise<ModelProcesses> {
  const processes = new ModelProcesses(setup)
  try {
    await Promise.all(Array.from({ length: count }, () => processes.run(warmUp)))
    return processes
  } catch (error) {
    await processes.close()
    throw error
  }
}

async function openPool(
  prepared: PreparedModel,
  warmUp: ModelTask,
  { threads = availableParallelism(), background = false, device: named }: PoolOptions,
): Promise<Pooled & Pick<ModelProcesses, 'run'> & { scheduler: FairScheduler }> {
  if (!Number.isInteger(threads) || threads < 1) {
    throw new NearsideError(
      'invalid_config',
      `A model needs a whole number of threads, at least 1, not ${threads}.`,
    )
  }
  const { NEARSIDE_DEVICE } = process.env
  const asked =
    named ??
    parseWith(environmentSchema, { NEARSIDE_DEVICE: NEARSIDE_DEVICE || undefined }, 'invalid_config')
      .NEARSIDE_DEVICE
  const device = asked ?? (nativeFault === undefined ? 'cpu' : 'wasm')
  try {
    const native = device === 'wasm' ? undefined : await prepareNative(prepared, device)
    const processes = await start({ prepared, native, background }, threads, warmUp)
    return {
      device,
      scheduler: new FairScheduler(threads),
      pids: () => processes.pids,
      run: (task) => processes.run(task),
      close: () => processes.close(),
    }
  } catch (error) {
    if (asked !== undefined || device === 'wasm') throw error
    const pool = await openPool(prepared, warmUp, { threads, background, device: 'wasm' })
    nativeFault = messageOf(error).trim().split('\n')[0]
    console.error(
      `Models run in WASM, at a third of the speed, because ONNX Runtime cannot be used: ${nativeFault}`,
    )
    return pool
  }
}

export async function openEmbedder(
  prepared: PreparedModel,
  { vectorCache, ...options }: EmbedderOptions = {},
): Promise<PrefixedEmbedder & Pooled> {
  expectTask(prepared, 'embedder')
  const tokenizer = await loadTokenizer(prepared)
  const { scheduler, run, ...pool } = await openPool(
    prepared,
    { text: WARM_UP_TEXT, kind: 'passage' },
    options,
  )
  const cache = vectorCache === undefined ? undefined : new VectorCache(vectorCache, prepared)

  async function embedOne(text: string, kind: TextKind): Promise<Embedding> {
    const cached = cache?.get(text, kind)
    if (cached) return cached
    const embedding = await run<Embedding>({ text, kind })
    cache?.put(text, kind, embedding)
    return embedding
  }

  return {
    ...pool,
    identity: prepared.identity,
    prefixes: prepared.manifest.prefixes,
    runtime: prepared.runtime,
    tokenizer,
    textTokensMax: tokenizer.textTokensMax,
    concurrency: scheduler.concurrency,
    embed: (texts, kind, signal) => scheduler.map(texts, (text) => embedOne(text, kind), signal),
    async close(): Promise<void> {
      cache?.close()
      await pool.close()
    },
  }
}

export async function openCrossEncoder(
  prepared: PreparedModel,
  options: PoolOptions = {},
): Promise<CrossEncoder & Pooled> {
  expectTask(prepared, 'cross-encoder')
  const tokenizer = await loadTokenizer(prepared)
  const { scheduler, run, ...pool } = await openPool(
    prepared,
    { query: 'Who jumps?', passage: WARM_UP_TEXT },
    options,
  )
  return {
    ...pool,
    name: prepared.identity.name,
    tokenizer,
    pairTokensMax: prepared.manifest.tokensMax,
    concurrency: scheduler.concurrency,
    score: (query, passages, signal) =>
      scheduler.map(passages, (passage) => run<PairScore>({ query, passage }), signal),
  }
}
