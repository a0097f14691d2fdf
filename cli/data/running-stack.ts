import { rmSync } from 'node:fs'
import { z } from 'zod'
import { NearsideError } from '../../shared/errors.ts'
import type { DataFolder } from './data-folder.ts'
import { createJsonFile, isSystemError, readJsonFile, writeJsonFile } from './json-file.ts'

const addressesSchema = z.object({
  edges: z.record(z.string(), z.string()),
  aggregators: z.record(z.string(), z.string()),
  ingest: z.string(),
  nats: z.string(),
})

export type StackAddresses = z.output<typeof addressesSchema>

const stackFileSchema = z.object({ pid: z.int(), addresses: addressesSchema.nullable() })

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return isSystemError(error, 'EPERM')
  }
}

/** The addresses of the stack that runs from this folder, once it is listening. */
export function runningStack(data: DataFolder): StackAddresses | null {
  const file = readJsonFile(data.path('stack.json'), stackFileSchema)
  return file !== null && isAlive(file.pid) ? file.addresses : null
}

export interface StackClaim {
  announce(addresses: StackAddresses): void
  release(): void
}

/** Two brokers on one store would corrupt it, so a folder runs one stack at a time. */
export function claimStack(data: DataFolder): StackClaim {
  const path = data.path('stack.json')
  const holder = readJsonFile(path, stackFileSchema)?.pid
  if (holder !== undefined && (holder === process.pid || !isAlive(holder))) rmSync(path, { force: true })
  if (!createJsonFile(path, { pid: process.pid, addresses: null })) {
    const remedy = `Stop it, or pass another --data; if that process is something else, delete ${path}.`
    throw new NearsideError('invalid_config', `Process ${holder} already runs from ${data.root}. ${remedy}`)
  }
  return {
    announce: (addresses) => writeJsonFile(path, { pid: process.pid, addresses }),
    release: () => rmSync(path, { force: true }),
  }
}
