/** The file that each kind of machine gets: a tier's secrets, or a NATS node's configuration. */

import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { isIPv6 } from 'node:net'
import writeFileAtomic from 'write-file-atomic'
import { INGEST_USER, PUBLISHER_USER, regionalIngestUser } from '../../node/nats/users.ts'
import { edgeUser, natsPasswordVariable } from '../../shared/settings/replica.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { ensureSigningKeys, publicKeySet } from '../keys/signing-keys.ts'
import { natsServerConfig } from '../nats/server-config.ts'
import type { FleetConfig } from './config.ts'
import { type Credentials, ensureCredentials } from './credentials.ts'
import { hostAndPort, isLoopback } from './nats-nodes.ts'
import {
  CACHE_SALT_SECRET,
  METRICS_TOKEN,
  OTHER_TIER_SECRET,
  PUBLIC_KEYS,
  secretsPath,
  TIER_SECRET,
  userPasswordVariable,
} from './secrets.ts'

const HEADING = '# Written by `nearside init`. Variables that you add are kept.'

type Variables = Record<string, string>

function variablesByRole(
  config: FleetConfig,
  credentials: Credentials,
  publicKeys: string,
): Map<string, Variables> {
  const regions = Object.keys(config.regions)
  const passwordsOf = (...users: string[]): Variables =>
    Object.fromEntries(users.map((user) => [userPasswordVariable(user), credentials.natsPasswords[user]]))
  const roles = new Map([
    [
      'ingest',
      { [PUBLIC_KEYS]: publicKeys, ...passwordsOf(INGEST_USER, ...regions.map(regionalIngestUser)) },
    ],
    ['publisher', passwordsOf(PUBLISHER_USER)],
  ])
  for (const region of regions) {
    const { tier, cacheSalt, metricsToken } = credentials.regions[region]
    const common = { [PUBLIC_KEYS]: publicKeys, [TIER_SECRET]: tier[0], [CACHE_SALT_SECRET]: cacheSalt }
    roles.set(`aggregator-${region}`, { ...common, [OTHER_TIER_SECRET]: tier[1] ?? '' })
    roles.set(`edge-${region}`, {
      ...common,
      [natsPasswordVariable(region)]: credentials.natsPasswords[edgeUser(region)],
      [METRICS_TOKEN]: metricsToken,
    })
  }
  return roles
}

/** Unquoted, the one form that Compose, `docker run --env-file`, systemd and a shell all read alike. */
function envText(path: string, variables: Variables): string {
  const before = existsSync(path) ? readFileSync(path, 'utf8').split(/\r?\n/) : []
  const added = before.filter(
    (line) => line !== '' && line !== HEADING && !Object.hasOwn(variables, line.split('=')[0]),
  )
  const own = Object.entries(variables).map(([name, value]) => `${name}=${value}`)
  return `${[HEADING, ...own, ...added].join('\n')}\n`
}

function natsTexts(
  data: DataFolder,
  config: FleetConfig,
  credentials: Credentials,
): Array<[path: string, text: string]> {
  const { nodes, tls } = config.nats
  const routes = nodes.map(({ host, routePort }) => hostAndPort(host, routePort))
  return nodes.map(({ host, port, websocketPort, routePort, storeDir }, at) => {
    const name = `nats-${at + 1}`
    const local = isLoopback(host)
    const text = natsServerConfig({
      name,
      regions: Object.keys(config.regions),
      passwordOf: (user) => credentials.natsPasswords[user],
      storeDir: storeDir ?? (local ? data.path('jetstream', name) : `/var/lib/nats/${name}`),
      host: local ? host : isIPv6(host) ? '::' : '0.0.0.0',
      port,
      websocketPort,
      tls,
      cluster: nodes.length > 1 ? { port: routePort, routes } : undefined,
    })
    return [data.path('fleet', `${name}.conf`), text]
  })
}

/** Makes whichever keys and passwords are missing, writes every machine's file, and returns those that changed. */
export async function writeMachineFiles(data: DataFolder, config: FleetConfig): Promise<string[]> {
  const credentials = ensureCredentials(data, Object.keys(config.regions))
  const publicKeys = Buffer.from(JSON.stringify(publicKeySet(await ensureSigningKeys(data)))).toString(
    'base64url',
  )
  const files = natsTexts(data, config, credentials)
  for (const [role, variables] of variablesByRole(config, credentials, publicKeys)) {
    files.push([secretsPath(data, role), envText(secretsPath(data, role), variables)])
  }
  const changed = files.filter(([path, text]) => !existsSync(path) || readFileSync(path, 'utf8') !== text)
  mkdirSync(data.path('fleet'), { recursive: true, mode: 0o700 })
  for (const [path, text] of changed) writeFileAtomic.sync(path, text, { mode: 0o600 })
  return changed.map(([path]) => path)
}
