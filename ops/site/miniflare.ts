import type { ChildProcess } from 'node:child_process'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { once } from 'node:events'
import { createInterface } from 'node:readline'
import type { MiniflareOptions } from 'miniflare'
import pLimit from 'p-limit'
import { killWithParent } from '../../node/system/kill-with-parent.ts'
import { assert } from '../../shared/base/errors.ts'

// Node and miniflare each bring an undici, and the first to load supplies the connections of every `fetch`.
// With miniflare's, Node's `fetch` throws on a 421, so this makes Node load its own before.
new Headers()

export const Miniflare: typeof import('miniflare').Miniflare = (await import('miniflare')).Miniflare

export type Miniflare = InstanceType<typeof Miniflare>

const SIGNALS = ['SIGINT', 'SIGTERM'] as const

export interface RunningMiniflare {
  miniflare: Miniflare
  /** workerd's. */
  pid: number
  /** Resolves when workerd has ended, with the signal that ended it. */
  ended: Promise<NodeJS.Signals | null>
  /** Kills workerd. */
  stop(): Promise<void>
}

/** So that each caller can tell which new workerd is its own. */
const oneAtATime = pLimit(1)

type LineListener = (line: string) => void

function createMiniflare(options: MiniflareOptions, onLine?: LineListener): Miniflare {
  const listenersBefore = SIGNALS.flatMap((signal) => process.listeners(signal))
  const miniflare = new Miniflare({
    ...options,
    cf: false,
    // Standard output is the command's own.
    handleRuntimeStdio(stdout: NodeJS.ReadableStream, stderr: NodeJS.ReadableStream) {
      for (const stream of [stdout, stderr]) stream.on('data', (bytes) => process.stderr.write(bytes))
      if (onLine) for (const stream of [stdout, stderr]) createInterface(stream).on('line', onLine)
    },
  })
  // Miniflare's own handlers would exit at once, before anything else has stopped.
  for (const signal of SIGNALS) {
    for (const listener of process.listeners(signal))
      if (!listenersBefore.includes(listener)) process.off(signal, listener)
  }
  return miniflare
}

/** Resolves when workerd listens. It ends with this process, however that ends. */
export function startMiniflare(options: MiniflareOptions, onLine?: LineListener): Promise<RunningMiniflare> {
  return oneAtATime(async () => {
    // Miniflare does not show its child, and does not notice when it dies.
    const children: ChildProcess[] = []
    const onChild = (message: unknown): void =>
      void children.push((message as { process: ChildProcess }).process)
    const miniflare = createMiniflare(options, onLine)
    subscribe('child_process', onChild)
    try {
      await miniflare.ready
      const workerd = children.find(({ spawnargs }) => spawnargs?.includes('--control-fd=3'))
      assert(workerd?.pid !== undefined, 'miniflare runs workerd as a child')
      killWithParent(workerd)
      let stopping: Promise<void> | undefined
      const ended = once(workerd, 'exit').then(([, signal]) => signal)
      return { miniflare, pid: workerd.pid, ended, stop: () => (stopping ??= miniflare.dispose()) }
    } catch (error) {
      await miniflare.dispose().catch(() => {})
      throw error
    } finally {
      unsubscribe('child_process', onChild)
    }
  })
}
