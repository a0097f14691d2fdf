/** What each of the pool's threads runs. */
import { workerData } from 'piscina'
import { type ErrorCode, NearsideError } from '../../shared/errors.ts'
import type { LoadedModel } from '../../shared/model/loaded-model.ts'
import type { Embedding, PairScore, TextKind } from '../../shared/model/model.ts'
import { loadInThisThread } from './load-model.ts'

export type ModelTask = { text: string; kind: TextKind } | { query: string; passage: string }

/** An error's code does not survive the trip between threads, so an expected failure is sent as data. */
export type ModelReply = { result: Embedding | PairScore } | { code: ErrorCode; detail: string }

let loading: Promise<LoadedModel> | undefined

export default async function runTask(task: ModelTask): Promise<ModelReply> {
  try {
    loading ??= loadInThisThread(workerData)
    const model = await loading
    if ('text' in task) return { result: await model.embed(model.tokenizer.single(task.text, task.kind)) }
    return { result: await model.score(model.tokenizer.pair(task.query, task.passage)) }
  } catch (error) {
    if (error instanceof NearsideError) return { code: error.code, detail: error.message }
    throw error
  }
}
