import { fork } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, openSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import pidusage from 'pidusage'
import { userCachePath } from '../../node/system/user-cache.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { ensureSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import type { Orders, Started } from './tier-process.ts'

export const TIERS = ['edge', 'aggregator', 'ingest', 'NATS'] as const

/** Every tier's log, from the latest run. */
export const LOG_FILE = userCachePath('loadtest', 'tiers.log')

const TOKEN_TTL_SECONDS = 24 * 3600
const IDLE_SHARE_MAX = 0.08
const IDLE_CHECK_MS = 2000
const IDLE_CHECKS_MAX = 150

export interface ProcessUsage {
  cpuMs: number
  residentBytes: number
}

export type Usage = Record<(typeof TIERS)[number], ProcessUsage>

export type Child<Role extends keyof Orders> = Started<Role> & {
  pid: number
  stop(): Promise<unknown>
  kill(): Promise<unknown>
}

/** A child ends by itself when the runner does. */
export async function startChild<Role extends keyof Orders>(
  role: Role,
  folder: string,
  order: Orders[Role],
): Promise<Child<Role>> {
  const log = openSync(LOG_FILE, 'a')
  const child = fork(join(import.meta.dirname, 'tier-process.ts'), [role, folder, JSON.stringify(order)], {
    stdio: ['ignore', log, log, 'ipc'],
  })
  closeSync(log)
  const exited = once(child, 'exit')
  const failed = exited.then(() =>
    Promise.reject(new Error(`The ${role} did not start; ${LOG_FILE} says why.`)),
  )
  const [started] = await Promise.race([once(child, 'message'), failed])
  return {
    ...started,
    pid: child.pid,
    stop() {
      if (child.connected) child.disconnect()
      return exited
    },
    kill() {
      child.kill('SIGKILL')
      return exited
    },
  }
}

export async function tokenFor(folder: string, tenant: string): Promise<string> {
  const [key] = await ensureSigningKeys(new DataFolder(folder))
  return signToken(key, { tenant, scopes: ['query', 'write'], ttlSeconds: TOKEN_TTL_SECONDS })
}

export async function usageOf(...pids: number[]): Promise<ProcessUsage> {
  const all = Object.values(await pidusage(pids))
  const total = (key: 'ctime' | 'memory'): number => all.reduce((sum, one) => sum + one[key], 0)
  return { cpuMs: total('ctime'), residentBytes: total('memory') }
}

/** Waits for background work, such as a snapshot or a checkpoint, to end. */
export async function untilIdle(pids: readonly number[]): Promise<void> {
  const cpuMs = async () => (await usageOf(...pids)).cpuMs
  for (let check = 0; check < IDLE_CHECKS_MAX; check++) {
    const beforeMs = await cpuMs()
    await sleep(IDLE_CHECK_MS)
    if ((await cpuMs()) - beforeMs < IDLE_SHARE_MAX * IDLE_CHECK_MS) return
  }
  throw new Error(`The stack never fell idle; see ${LOG_FILE}.`)
}

/** The sum of a Prometheus metric's series whose name and labels begin with `prefix`. */
export async function readMetric(url: string, prefix: string): Promise<number> {
  const text = await (await fetch(`${url}/metrics`, { headers: { connection: 'close' } })).text()
  const lines = text.split('\n').filter((line) => line.startsWith(prefix))
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0)
}
