import { readFileSync, rmSync } from 'node:fs'
import { z } from 'zod'
import { createJsonFile, isSystemError, readJsonFile, writeJsonFile } from '../../node/system/json-file.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { DataFolder } from './data-folder.ts'

const addressesSchema = z.object({
  edges: z.record(z.string(), z.string()),
  aggregators: z.record(z.string(), z.string()),
  ingest: z.string(),
  nats: z.string(),
})

export type StackAddresses = z.output<typeof addressesSchema>

const stackFileSchema = z.object({
  pid: z.int(),
  started: z.string().optional(),
  addresses: addressesSchema.nullable(),
})

const START_TIME_FIELD = 19

/** When a process started, where the system tells. After a reboot, or in a new container, its id is another's. */
function startOf(pid: number): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)?.split(' ')[START_TIME_FIELD]
  } catch {
    return undefined
  }
}

function isAlive({ pid, started }: z.output<typeof stackFileSchema>): boolean {
  if (started !== undefined && started !== (startOf(pid) ?? started)) return false
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return isSystemError(error, 'EPERM')
  }
}

/** The addresses of the stack that runs from this folder, once it is listening. */
export function runningStack(data: DataFolder): StackAddresses | null {
  const file = readJsonFile(data.path('stack.json'), stackFileSchema)
  return file !== null && isAlive(file) ? file.addresses : null
}

export interface StackClaim {
  announce(addresses: StackAddresses): void
  release(): void
}

/**
 * Two brokers on one store would corrupt it, so a folder runs one stack at a time. The lock is by process, not by
 * age: proper-lockfile gave away the lock of a paused process after 10 s, and a sleeping laptop is one.
 */
export function claimStack(data: DataFolder): StackClaim {
  const path = data.path('stack.json')
  const holder = readJsonFile(path, stackFileSchema)
  const own = { pid: process.pid, started: startOf(process.pid) }
  if (holder !== null && (holder.pid === process.pid || !isAlive(holder))) rmSync(path, { force: true })
  if (!createJsonFile(path, { ...own, addresses: null })) {
    const remedy = `Stop it, or pass another --data; if that process is something else, delete ${path}.`
    throw new NearsideError(
      'invalid_config',
      `Process ${holder?.pid} already runs from ${data.root}. ${remedy}`,
    )
  }
  return {
    announce: (addresses) => writeJsonFile(path, { ...own, addresses }),
    release: () => rmSync(path, { force: true }),
  }
}
