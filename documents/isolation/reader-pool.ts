import { type ChildProcess, fork } from 'node:child_process'
import { type Extraction, type ExtractOptions, unreadable } from '../formats/extracted.ts'
import { type FileBytes, MIB } from '../formats/file-bytes.ts'
import type { FileFormat } from '../formats/file-formats.ts'
import type { ReadBatch, ReadTask } from './reader-process.ts'

const IDLE_MS = 30_000

// Tests import this file as TypeScript, but a process can only start from the build.
const FOLDER = import.meta.url.endsWith('.ts') ? '../../dist/documents/isolation/' : './'

/** For one file. */
export interface ReadingLimits {
  timeMsMax: number
  memoryBytesMax: number
}

/** Reads files in child processes, so that one which makes a parser loop, swell or crash costs only itself. */
export class ReaderPool {
  readonly #limits: ReadingLimits
  readonly #idle = new Map<ChildProcess, NodeJS.Timeout>()

  constructor(limits: ReadingLimits) {
    this.#limits = limits
  }

  /** As `extract`. Only the time spent waiting for the child counts. */
  async *extract(file: FileBytes, format: FileFormat, options: ExtractOptions): AsyncGenerator<Extraction> {
    const { signal, columns, encoding, delimiter, headerLine, dateOrder, site } = options
    const chosen = { columns, encoding, delimiter, headerLine, dateOrder, site }
    signal?.throwIfAborted()
    const child = this.#take()
    let message: ReadTask | 'more' = { path: file.path, bytes: file.bytes, format, options: chosen }
    let leftMs = this.#limits.timeMsMax
    let batch: ReadBatch | undefined
    try {
      while (!batch?.isLast) {
        const askedAtMs = performance.now()
        batch = await this.#ask(child, message, leftMs, signal)
        leftMs -= performance.now() - askedAtMs
        message = 'more'
        yield* batch.extractions
      }
      if (batch.reason !== undefined) throw unreadable(batch.reason)
    } finally {
      if (batch?.isLast) this.#park(child)
      else child.kill('SIGKILL')
    }
  }

  close(): void {
    for (const child of this.#idle.keys()) this.#drop(child).kill('SIGKILL')
  }

  #ask(
    child: ChildProcess,
    message: ReadTask | 'more',
    leftMs: number,
    signal: AbortSignal | undefined,
  ): Promise<ReadBatch> {
    const { timeMsMax, memoryBytesMax } = this.#limits
    let cleanUp = (): void => {}
    return new Promise<ReadBatch>((resolve, reject) => {
      const giveUp = (cause: string) => (): void =>
        reject(unreadable(`reading it was given up: ${cause}; split it`))
      const onExit = giveUp(`it takes more than ${memoryBytesMax / MIB} MiB of memory`)
      const onAbort = (): void => reject(signal?.reason)
      // The timer is also what keeps this process alive meanwhile.
      const timer = setTimeout(giveUp(`it takes more than ${timeMsMax / 1000} s`), Math.max(leftMs, 0))
      child.once('message', resolve).once('exit', onExit).once('error', reject)
      signal?.addEventListener('abort', onAbort)
      cleanUp = () => {
        clearTimeout(timer)
        child.off('message', resolve).off('exit', onExit).off('error', reject)
        signal?.removeEventListener('abort', onAbort)
      }
      child.send(message)
    }).finally(cleanUp)
  }

  #take(): ChildProcess {
    for (const idle of this.#idle.keys()) if (this.#drop(idle).connected) return idle
    const { memoryBytesMax } = this.#limits
    const child = fork(new URL(`${FOLDER}reader-process.js`, import.meta.url), [String(memoryBytesMax)], {
      // Below the limit, so that garbage is collected before the process is ended for it.
      execArgv: [`--max-old-space-size=${Math.floor((0.6 * memoryBytesMax) / MIB)}`],
      // A parser has no use for this process's secrets.
      env: {},
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    })
    child.on('error', () => {}).unref()
    child.channel?.unref()
    return child
  }

  #park(child: ChildProcess): void {
    this.#idle.set(child, setTimeout(() => this.#drop(child).kill('SIGKILL'), IDLE_MS).unref())
  }

  #drop(child: ChildProcess): ChildProcess {
    clearTimeout(this.#idle.get(child))
    this.#idle.delete(child)
    return child
  }
}
