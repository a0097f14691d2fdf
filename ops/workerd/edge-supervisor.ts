import { setTimeout as sleep } from 'node:timers/promises'
import type { Address } from '../../node/server/http-server.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { startWorkerd, type WorkerdOptions, type WorkerdProcess } from './workerd-process.ts'

const RESTART_MS = 100
const RESTART_MAX_MS = 10_000
const WARM_POLL_MS = 200
const PROBE_EVERY_MS = 5000
// Far beyond any queue that admission allows, so only a process that is stuck stays silent for so long.
const SILENCE_MAX_MS = 60_000

export interface SupervisorOptions extends Omit<WorkerdOptions, 'storageDir' | 'address'> {
  /** One of each for each process. */
  storageDirs: string[]
  addresses: Address[]
}

/** One replica of the edge, and the workerd that runs it at the moment. */
export interface EdgeProcess {
  index: number
  workerd: WorkerdProcess | null
  url: string | null
  /** Why it is not ready; null once it is warm. */
  notReady: string | null
  /** Why it is no longer ready, though it runs and so takes its share of the requests. */
  fault: string | null
  restarts: number
}

/** Keeps one workerd running for each replica, and warms each as it starts. */
export class EdgeSupervisor {
  readonly processes: readonly EdgeProcess[]
  /** Whether every process has been warm. */
  started = false
  readonly #options: SupervisorOptions
  readonly #stopping = new AbortController()
  #loops: Promise<void>[] = []

  constructor(options: SupervisorOptions) {
    this.#options = options
    const starting = { workerd: null, url: null, notReady: 'It is starting.', fault: null, restarts: 0 }
    this.processes = options.addresses.map((_, index) => ({ index, ...starting }))
  }

  get draining(): boolean {
    return this.#stopping.signal.aborted
  }

  /** Resolves once every process is warm. A first start that fails would fail again, so it is thrown. */
  async start(): Promise<void> {
    const firstRuns = this.processes.map((child) => this.#launch(child))
    this.#loops = this.processes.map((child, at) => this.#keepRunning(child, firstRuns[at]))
    await Promise.all(firstRuns)
    this.started = true
  }

  /** Takes no more connections, and gives the requests under way `drainMs`. */
  async stop(drainMs: number): Promise<void> {
    const killAll = (signal: NodeJS.Signals): void => {
      for (const { workerd } of this.processes) workerd?.kill(signal)
    }
    this.#stopping.abort()
    await this.#options.socket.close()
    killAll('SIGTERM')
    const cut = setTimeout(killAll, drainMs, 'SIGKILL')
    await Promise.all(this.#loops)
    clearTimeout(cut)
  }

  async #launch(child: EdgeProcess): Promise<void> {
    const { log } = this.#options
    const workerd = startWorkerd({
      ...this.#options,
      storageDir: this.#options.storageDirs[child.index],
      address: this.#options.addresses[child.index],
    })
    child.workerd = workerd
    child.url = await workerd.listening
    await this.#warm(child, workerd)
    log.info({ process: child.index, pid: workerd.pid }, 'workerd is warm')
  }

  /** Asking is what warms an edge. One that has never reached NATS is asked until it has. */
  async #warm(child: EdgeProcess, workerd: WorkerdProcess): Promise<void> {
    while (child.workerd === workerd) {
      const { status, code = 'unavailable', detail = '' } = await probe(`${child.url}/readyz`)
      if (status === 'ready') {
        child.notReady = null
        return
      }
      if (code !== 'unavailable') throw new NearsideError('unavailable', `The edge cannot start: ${detail}`)
      if (detail !== child.notReady)
        this.#options.log.warn({ process: child.index, cause: detail }, 'not ready yet')
      child.notReady = detail
      await sleep(WARM_POLL_MS)
    }
    throw new NearsideError('unavailable', `workerd ended while it warmed up (${await workerd.ended}).`)
  }

  async #keepRunning(child: EdgeProcess, firstRun: Promise<void>): Promise<void> {
    const { log } = this.#options
    let launch = firstRun
    for (let pauseMs = RESTART_MS; ; pauseMs = Math.min(2 * pauseMs, RESTART_MAX_MS)) {
      const startedAtMs = Date.now()
      const { workerd } = child
      launch.catch((error) => {
        if (!this.draining)
          log.error({ process: child.index, cause: messageOf(error) }, 'workerd did not become ready')
        workerd?.kill('SIGKILL')
      })
      const watchdog = setInterval(() => this.#watch(child), PROBE_EVERY_MS)
      const how = await workerd?.ended
      clearInterval(watchdog)
      Object.assign(child, { workerd: null, url: null, notReady: 'It is restarting.', fault: null })
      if (this.draining) return
      log.error({ process: child.index, how }, 'workerd ended, and will be restarted')
      if (Date.now() - startedAtMs > RESTART_MAX_MS) pauseMs = RESTART_MS
      await sleep(pauseMs, undefined, { signal: this.#stopping.signal }).catch(() => {})
      if (this.draining) return
      child.restarts += 1
      launch = this.#launch(child)
    }
  }

  async #watch(child: EdgeProcess): Promise<void> {
    const { url, workerd, notReady } = child
    if (url === null) return
    const { status, code, detail = '', silent } = await probe(`${url}/readyz`)
    if (silent) workerd?.kill('SIGKILL')
    if (notReady !== null || child.workerd !== workerd) return
    // Without a code, it was the probe that failed.
    if (status === 'ready' || code !== undefined) child.fault = status === 'ready' ? null : detail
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
