/** What each of the pool's processes runs. It is sent its setup, and then one task at a time. */

import { type ErrorCode, messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { LoadedModel } from '../../shared/model/loaded-model.ts'
import type { Embedding, PairScore, TextKind } from '../../shared/model/model.ts'
import { yieldCores } from './background.ts'
import { loadInThisThread } from './load-model.ts'
import type { NativeSetup } from './native/prepare-native.ts'
import type { PreparedModel } from './prepared-model.ts'

export interface ProcessSetup {
  prepared: PreparedModel
  /** Without it, WASM computes the model. */
  native?: NativeSetup
  background: boolean
}

export type ModelTask = { text: string; kind: TextKind } | { query: string; passage: string }

/** An error's code does not survive the trip, so a failure is sent as data. */
export type ModelReply = { result: Embedding | PairScore } | { code: ErrorCode; detail: string }

async function load({ prepared, native, background }: ProcessSetup): Promise<LoadedModel> {
  if (background) yieldCores('process')
  return loadInThisThread(prepared, native)
}

async function run(loading: Promise<LoadedModel>, task: ModelTask): Promise<ModelReply> {
  try {
    const model = await loading
    if ('text' in task) return { result: await model.embed(model.tokenizer.single(task.text, task.kind)) }
    return { result: await model.score(model.tokenizer.pair(task.query, task.passage)) }
  } catch (error) {
    return { code: error instanceof NearsideError ? error.code : 'internal', detail: messageOf(error) }
  }
}

// Ctrl-C reaches the whole process group, and the parent still needs its models while it drains.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {})
// Not `exit`, whose teardown has crashed in ONNX Runtime.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'))
process.once('message', (setup: ProcessSetup) => {
  const loading = load(setup)
  loading.catch(() => {})
  process.on('message', async (task: ModelTask) =>
    process.send?.(await run(loading, task), undefined, {}, () => {}),
  )
})
