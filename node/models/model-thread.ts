/** What each of the pool's threads runs. */
import { workerData } from 'piscina'
import { type ErrorCode, NearsideError } from '../../shared/base/errors.ts'
import type { LoadedModel } from '../../shared/model/loaded-model.ts'
import type { Embedding, PairScore, TextKind } from '../../shared/model/model.ts'
import { yieldCores } from './background.ts'
import { loadInThisThread } from './load-model.ts'
import type { PreparedModel } from './prepared-model.ts'

export interface ThreadSetup {
  prepared: PreparedModel
  background: boolean
}

export type ModelTask = { text: string; kind: TextKind } | { query: string; passage: string }

/** An error's code does not survive the trip between threads, so an expected failure is sent as data. */
export type ModelReply = { result: Embedding | PairScore } | { code: ErrorCode; detail: string }

const { prepared, background }: ThreadSetup = workerData
if (background) yieldCores()

let loading: Promise<LoadedModel> | undefined

export default async function runTask(task: ModelTask): Promise<ModelReply> {
  try {
    loading ??= loadInThisThread(prepared)
    const model = await loading
    if ('text' in task) return { result: await model.embed(model.tokenizer.single(task.text, task.kind)) }
    return { result: await model.score(model.tokenizer.pair(task.query, task.passage)) }
  } catch (error) {
    if (error instanceof NearsideError) return { code: error.code, detail: error.message }
    throw error
  }
}
