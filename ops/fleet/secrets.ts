/** What one machine knows: `NEARSIDE_*` variables, over the file that `nearside init` wrote for its tier. */
import { existsSync, readFileSync } from 'node:fs'
import { parseEnv } from 'node:util'
import { NearsideError } from '../../shared/base/errors.ts'
import type { DataFolder } from '../data/data-folder.ts'

export const PUBLIC_KEYS = 'NEARSIDE_PUBLIC_KEYS'
export const TIER_SECRET = 'NEARSIDE_TIER_SECRET'
export const OTHER_TIER_SECRET = 'NEARSIDE_OTHER_TIER_SECRET'
export const CACHE_SALT_SECRET = 'NEARSIDE_CACHE_SALT_SECRET'
export const METRICS_TOKEN = 'NEARSIDE_METRICS_TOKEN'

/** An edge's password has a variable of its own kind, `natsPasswordVariable`. */
export function userPasswordVariable(user: string): string {
  return `NEARSIDE_NATS_${user.toUpperCase().replaceAll('-', '_')}_PASSWORD`
}

/** `role` is `ingest`, `publisher`, `edge-REGION` or `aggregator-REGION`. */
export function secretsPath(data: DataFolder, role: string): string {
  return data.path('fleet', `${role}.env`)
}

export interface Secrets {
  get(variable: string): string | undefined
  require(variable: string): string
}

/** `remedy` says where a missing one belongs. */
export function secretsFrom(get: Secrets['get'], remedy: string): Secrets {
  return {
    get,
    require(variable) {
      const value = get(variable)
      if (value === undefined) throw new NearsideError('invalid_config', `${variable} is not set. ${remedy}`)
      return value
    },
  }
}

export function readSecrets(data: DataFolder, role: string): Secrets {
  const path = secretsPath(data, role)
  const stored: NodeJS.Dict<string> = existsSync(path) ? parseEnv(readFileSync(path, 'utf8')) : {}
  return secretsFrom(
    (variable) => process.env[variable] || stored[variable] || undefined,
    `Set it, or put it in ${path}, which \`nearside init\` writes on the machine that has the keys.`,
  )
}
