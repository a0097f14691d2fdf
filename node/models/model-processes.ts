import { type ChildProcess, fork } from 'node:child_process'
import { once } from 'node:events'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Embedding, PairScore } from '../../shared/model/model.ts'
import { packagePath } from '../system/package-path.ts'
import type { ModelReply, ModelTask, ProcessSetup } from './model-process.ts'

/**
 * Child processes that each hold a copy of a model, as many as there have been calls at once. They are not
 * threads, because a crash in native code would take the server with it. One that dies fails only its own task.
 */
export class ModelProcesses {
  readonly #setup: ProcessSetup
  readonly #all = new Set<ChildProcess>()
  #idle: ChildProcess[] = []
  #closed = false

  constructor(setup: ProcessSetup) {
    this.#setup = setup
  }

  get pids(): number[] {
    return [...this.#all].flatMap(({ pid }) => pid ?? [])
  }

  async run<Result extends Embedding | PairScore>(task: ModelTask): Promise<Result> {
    if (this.#closed) throw new NearsideError('unavailable', 'The model has been closed.')
    const child = this.#idle.pop() ?? this.#start()
    const reply = await new Promise<ModelReply>((resolve) => {
      const ended = (cause: unknown, signal?: unknown): void => {
        const detail = this.#closed
          ? 'The model has been closed.'
          : `The model's process ended (${signal ?? cause}).`
        resolve({ code: 'unavailable', detail })
      }
      child.once('exit', ended).once('error', ended)
      child.once('message', (message: ModelReply) => {
        this.#idle.push(keepAlive(child.off('exit', ended).off('error', ended), false))
        resolve(message)
      })
      keepAlive(child, true).send(task)
    })
    if ('code' in reply) throw new NearsideError(reply.code, reply.detail)
    return reply.result as Result
  }

  async close(): Promise<void> {
    this.#closed = true
    await Promise.all(
      [...this.#all].map((child) => keepAlive(child, true).kill('SIGKILL') && once(child, 'exit')),
    )
  }

  #start(): ChildProcess {
    const child = fork(packagePath('dist/node/models/model-process.js'), {
      // The script is built JavaScript, so it needs none of the parent's loaders.
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    })
    const forget = (): void => {
      this.#all.delete(child)
      this.#idle = this.#idle.filter((other) => other !== child)
    }
    this.#all.add(child.on('exit', forget).on('error', forget))
    child.send(this.#setup)
    return child
  }
}

/** An idle child must not keep a finished command from ending. */
function keepAlive(child: ChildProcess, isNeeded: boolean): ChildProcess {
  for (const handle of [child, child.channel]) handle?.[isNeeded ? 'ref' : 'unref']()
  return child
}
