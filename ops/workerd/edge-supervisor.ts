import { existsSync, rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Address } from '../../node/server/http-server.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { DataFolder } from '../data/data-folder.ts'
import type { SharedSocket } from './shared-socket.ts'
import { startWorkerd, type WorkerdOptions, type WorkerdProcess } from './workerd-process.ts'

const RESTART_MS = 100
const RESTART_MAX_MS = 10_000
const WARM_POLL_MS = 200
const PROBE_EVERY_MS = 5000
// Far beyond any queue that admission allows, so only a process that is stuck stays silent for so long.
const SILENCE_MAX_MS = 60_000

export interface SupervisorOptions extends Omit<WorkerdOptions, 'storageDir' | 'socketFd' | 'address'> {
  folder: DataFolder
  socket: SharedSocket
  /** One for each process. */
  addresses: Address[]
}

/** One replica of the edge, and the workerd that runs it at the moment. */
export interface Slot {
  index: number
  workerd: WorkerdProcess | null
  url: string | null
  /** Why it is not ready; null once it is warm. */
  obstacle: string | null
  /** Why it is no longer ready, though it runs and so takes its share of the requests. */
  fault: string | null
  restarts: number
}

/** Keeps one workerd running for each replica, and warms each as it starts. */
export class EdgeSupervisor {
  readonly slots: readonly Slot[]
  /** Whether every process has been warm. */
  started = false
  readonly #options: SupervisorOptions
  readonly #stopping = new AbortController()
  #loops: Promise<void>[] = []

  constructor(options: SupervisorOptions) {
    this.#options = options
    const starting = { workerd: null, url: null, obstacle: 'It is starting.', fault: null, restarts: 0 }
    this.slots = options.addresses.map((_, index) => ({ index, ...starting }))
  }

  get draining(): boolean {
    return this.#stopping.signal.aborted
  }

  /** Resolves once every process is warm. A first start that fails would fail again, so it is thrown. */
  async start(): Promise<void> {
    // Nothing would ever delete a document from a replica that no longer runs.
    for (let index = this.slots.length; existsSync(this.#storageOf(index)); index += 1) {
      rmSync(this.#storageOf(index), { recursive: true })
    }
    const firstRuns = this.slots.map((slot) => this.#launch(slot))
    this.#loops = this.slots.map((slot, at) => this.#keepRunning(slot, firstRuns[at]))
    await Promise.all(firstRuns)
    this.started = true
  }

  /** Takes no more connections, and gives the requests under way `drainMs`. */
  async stop(drainMs: number): Promise<void> {
    const killAll = (signal: NodeJS.Signals): void => {
      for (const { workerd } of this.slots) workerd?.kill(signal)
    }
    this.#stopping.abort()
    await this.#options.socket.close()
    killAll('SIGTERM')
    const cut = setTimeout(killAll, drainMs, 'SIGKILL')
    await Promise.all(this.#loops)
    clearTimeout(cut)
  }

  #storageOf(index: number): string {
    return this.#options.folder.path(`process-${index}`)
  }

  async #launch(slot: Slot): Promise<void> {
    const { socket, log } = this.#options
    const workerd = startWorkerd({
      ...this.#options,
      storageDir: this.#storageOf(slot.index),
      socketFd: socket.fd,
      address: this.#options.addresses[slot.index],
    })
    slot.workerd = workerd
    slot.url = await workerd.listening
    await this.#warm(slot, workerd)
    log.info({ process: slot.index, pid: workerd.pid }, 'workerd is warm')
  }

  /** Asking is what warms an edge. One that has never reached NATS is asked until it has. */
  async #warm(slot: Slot, workerd: WorkerdProcess): Promise<void> {
    while (slot.workerd === workerd) {
      const { status, code = 'unavailable', detail = '' } = await probe(`${slot.url}/readyz`)
      if (status === 'ready') {
        slot.obstacle = null
        return
      }
      if (code !== 'unavailable') throw new NearsideError('unavailable', `The edge cannot start: ${detail}`)
      if (detail !== slot.obstacle)
        this.#options.log.warn({ process: slot.index, cause: detail }, 'not ready yet')
      slot.obstacle = detail
      await sleep(WARM_POLL_MS)
    }
    throw new NearsideError('unavailable', `workerd ended while it warmed up (${await workerd.ended}).`)
  }

  async #keepRunning(slot: Slot, firstRun: Promise<void>): Promise<void> {
    const { log } = this.#options
    let launch = firstRun
    for (let pauseMs = RESTART_MS; ; pauseMs = Math.min(2 * pauseMs, RESTART_MAX_MS)) {
      const startedAtMs = Date.now()
      const { workerd } = slot
      launch.catch((error) => {
        if (!this.draining)
          log.error({ process: slot.index, cause: messageOf(error) }, 'workerd did not become ready')
        workerd?.kill('SIGKILL')
      })
      const watchdog = setInterval(() => this.#watch(slot), PROBE_EVERY_MS)
      const how = await workerd?.ended
      clearInterval(watchdog)
      Object.assign(slot, { workerd: null, url: null, obstacle: 'It is restarting.', fault: null })
      if (this.draining) return
      log.error({ process: slot.index, how }, 'workerd ended, and will be restarted')
      if (Date.now() - startedAtMs > RESTART_MAX_MS) pauseMs = RESTART_MS
      await sleep(pauseMs, undefined, { signal: this.#stopping.signal }).catch(() => {})
      if (this.draining) return
      slot.restarts += 1
      launch = this.#launch(slot)
    }
  }

  async #watch(slot: Slot): Promise<void> {
    const { url, workerd, obstacle } = slot
    if (url === null) return
    const { status, code, detail = '', silent } = await probe(`${url}/readyz`)
    if (silent) workerd?.kill('SIGKILL')
    if (obstacle !== null || slot.workerd !== workerd) return
    // Without a code, it was the probe that failed.
    if (status === 'ready' || code !== undefined) slot.fault = status === 'ready' ? null : detail
  }
}

interface Probe {
  status?: unknown
  code?: string
  detail?: string
  silent?: boolean
}

async function probe(url: string): Promise<Probe> {
  const signal = AbortSignal.timeout(SILENCE_MAX_MS)
  try {
    return (await (await fetch(url, { signal, headers: { connection: 'close' } })).json()) as Probe
  } catch (error) {
    return { detail: messageOf(error), silent: signal.aborted }
  }
}
