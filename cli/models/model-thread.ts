/** What each of the pool's threads runs. */
import { constants, getPriority, setPriority } from 'node:os'
import { workerData } from 'piscina'
import { type ErrorCode, NearsideError } from '../../shared/errors.ts'
import type { LoadedModel } from '../../shared/model/loaded-model.ts'
import type { Embedding, PairScore, TextKind } from '../../shared/model/model.ts'
import { loadInThisThread } from './load-model.ts'
import type { PreparedModel } from './prepared-model.ts'

export interface ThreadSetup {
  prepared: PreparedModel
  background: boolean
}

export type ModelTask = { text: string; kind: TextKind } | { query: string; passage: string }

/** An error's code does not survive the trip between threads, so an expected failure is sent as data. */
export type ModelReply = { result: Embedding | PairScore } | { code: ErrorCode; detail: string }

/** Ten steps of niceness leave a thread about a tenth of a core that something else wants. */
const BACKGROUND_NICENESS = 10

const { prepared, background }: ThreadSetup = workerData
// Only Linux gives each thread a priority of its own. Elsewhere this would slow the whole process.
if (background && process.platform === 'linux') {
  setPriority(Math.min(getPriority() + BACKGROUND_NICENESS, constants.priority.PRIORITY_LOW))
}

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
