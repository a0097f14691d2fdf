import { createHmac } from 'node:crypto'
import { z } from 'zod'
import { createJsonFile, readJsonFile } from '../../node/system/json-file.ts'
import { randomHex } from '../../shared/base/bytes.ts'
import type { DataFolder } from '../data/data-folder.ts'

/** Gives the secret for a purpose. One leaked secret tells nothing of the others. */
export type SecretFor = (purpose: string) => string

/** The secrets of a one-machine stack, derived from one stored seed so that regions can come and go. */
export function ensureSecrets(data: DataFolder): SecretFor {
  const path = data.create().path('keys', 'secrets.json')
  const stored = readJsonFile(path, z.object({ seed: z.string().min(32) }))
  if (stored !== null) return (purpose) => createHmac('sha256', stored.seed).update(purpose).digest('hex')
  createJsonFile(path, { seed: randomHex(32) })
  return ensureSecrets(data)
}
