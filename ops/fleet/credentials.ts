/** Every password of a fleet. Like the signing keys, they stay on the operator's machine. */
import { z } from 'zod'
import { readJsonFile, writeJsonFile } from '../../node/system/json-file.ts'
import { randomHex } from '../../shared/base/bytes.ts'
import { requireReadable } from '../../shared/base/format-version.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { natsAccounts } from '../nats/accounts.ts'

const FORMAT = 1

const regionSecretsSchema = z.object({
  /** Edges send the first; aggregators accept all. */
  tier: z.array(z.string()).min(1),
  cacheSalt: z.string(),
  metricsToken: z.string(),
})

const credentialsSchema = z.object({
  format: z.int(),
  natsPasswords: z.record(z.string(), z.string()),
  regions: z.record(z.string(), regionSecretsSchema),
  /** The last step of a rotation that is under way, and the signing key that it brings in. */
  rotation: z.object({ step: z.enum(['begin', 'switch']), kid: z.string() }).nullable(),
})

export type Credentials = z.output<typeof credentialsSchema>

export const newSecret = (): string => randomHex(24)

const pathOf = (data: DataFolder): string => data.path('keys', 'fleet.json')

export function natsUsers(regions: readonly string[]): string[] {
  const clients = Object.values(natsAccounts(regions)).flatMap((users) => users.map(({ user }) => user))
  return [...clients, 'route', 'system']
}

export function readCredentials(data: DataFolder): Credentials | null {
  const format = readJsonFile(pathOf(data), credentialsSchema.pick({ format: true }))?.format
  requireReadable(`file ${pathOf(data)}`, format ?? FORMAT, FORMAT)
  return readJsonFile(pathOf(data), credentialsSchema)
}

export function saveCredentials(data: DataFolder, credentials: Credentials): void {
  writeJsonFile(pathOf(data.create()), credentials)
}

/** Adds what `regions` lack, and changes nothing that exists. */
export function ensureCredentials(data: DataFolder, regions: readonly string[]): Credentials {
  const stored = readCredentials(data)
  const fresh = regions.map((region) => [
    region,
    { tier: [newSecret()], cacheSalt: newSecret(), metricsToken: newSecret() },
  ])
  const credentials: Credentials = {
    format: FORMAT,
    natsPasswords: {
      ...Object.fromEntries(natsUsers(regions).map((user) => [user, newSecret()])),
      ...stored?.natsPasswords,
    },
    regions: { ...Object.fromEntries(fresh), ...stored?.regions },
    rotation: stored?.rotation ?? null,
  }
  saveCredentials(data, credentials)
  return credentials
}
