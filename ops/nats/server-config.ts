import { PUBLISHER_USER } from '../../node/nats/users.ts'
import { type NatsUser, natsAccounts } from './accounts.ts'

export interface ClusterNode {
  port: number
  /** Every node's `host:port` for routes, this one's included. */
  routes: readonly string[]
}

/** Paths on the node. Nodes check each other's certificates, so their routes get TLS only with `caFile`. */
export interface NodeTls {
  certFile: string
  keyFile: string
  caFile?: string
}

export interface NatsServerOptions {
  name: string
  regions: readonly string[]
  /** For each user, and for `route` and `system` in a cluster. */
  passwordOf(user: string): string
  storeDir: string
  host: string
  /** 0 takes a free port, here and below. */
  port: number
  websocketPort: number
  cluster?: ClusterNode
  tls?: NodeTls
  /** Whether a client without credentials may publish changes. For loopback only. */
  openPublishing?: boolean
}

/**
 * Debezium stops for good at an event that NATS refuses. An update may hold a row's old and new values, so this is
 * twice the largest document, with room for JSON's escapes and the other columns.
 */
const CORE_PAYLOAD_MAX = '20MB'
/** Edges connect from the internet, and nothing in a region is larger than NATS's default. */
const REGION_PAYLOAD_MAX = '1MB'

const quoted = (text: string): string => JSON.stringify(text)
const list = (items: readonly string[]): string => `[${items.map(quoted).join(', ')}]`
const indented = (lines: readonly string[]): string[] => lines.map((line) => line && `  ${line}`)
const block = (name: string, lines: readonly string[]): string[] => [`${name} {`, ...indented(lines), '}']

function tlsLines({ certFile, keyFile, caFile }: NodeTls): string[] {
  const authority = caFile === undefined ? [] : [`ca_file: ${quoted(caFile)}`]
  return block('tls', [`cert_file: ${quoted(certFile)}`, `key_file: ${quoted(keyFile)}`, ...authority])
}

function userLines({ user, permissions, websocket }: NatsUser, password: string): string[] {
  const allowed = Object.entries(permissions ?? {}).flatMap(([verb, subjects]) => [
    `${verb}: [`,
    ...indented(subjects.map(quoted)),
    ']',
  ])
  const fields = [
    `user: ${quoted(user)}`,
    `password: ${quoted(password)}`,
    `allowed_connection_types: ${list(websocket ? ['WEBSOCKET', 'STANDARD'] : ['STANDARD'])}`,
    ...(permissions ? block('permissions', allowed) : []),
  ]
  return ['{', ...indented(fields), '}']
}

function accountLines({ regions, passwordOf, cluster }: NatsServerOptions): string[] {
  const usersOf = (users: NatsUser[]): string[] => [
    'users: [',
    ...indented(users.flatMap((user) => userLines(user, passwordOf(user.user)))),
    ']',
  ]
  const stores = Object.entries(natsAccounts(regions)).flatMap(([name, users]) =>
    block(quoted(name), [
      'jetstream: enabled',
      ...(name === 'CORE' ? [] : [`limits { max_payload: ${REGION_PAYLOAD_MAX} }`]),
      ...usersOf(users),
    ]),
  )
  if (cluster === undefined) return block('accounts', stores)
  const system = block('SYSTEM', usersOf([{ user: 'system', websocket: false }]))
  return [...block('accounts', [...stores, ...system]), 'system_account: SYSTEM']
}

function clusterLines({ host, passwordOf, tls }: NatsServerOptions, { port, routes }: ClusterNode): string[] {
  const password = passwordOf('route')
  return block('cluster', [
    'name: nearside',
    `host: ${quoted(host)}`,
    `port: ${port}`,
    `authorization { user: route, password: ${quoted(password)} }`,
    `routes: ${list(routes.map((route) => `nats-route://route:${encodeURIComponent(password)}@${route}`))}`,
    ...(tls?.caFile ? tlsLines(tls) : []),
  ])
}

/** The text of a `nats-server` configuration file, for one machine or for one node of a cluster. */
export function natsServerConfig(options: NatsServerOptions): string {
  const { name, host, port, websocketPort, storeDir, cluster, tls, openPublishing } = options
  const sections = [
    [`server_name: ${quoted(name)}`, `host: ${quoted(host)}`, `port: ${port || -1}`],
    [`max_payload: ${CORE_PAYLOAD_MAX}`],
    tls ? tlsLines(tls) : [],
    block('jetstream', [
      `store_dir: ${quoted(storeDir)}`,
      '# By default NATS acknowledges a write up to two minutes before it is on disk.',
      'sync_interval: always',
      '# The disk is the limit. By default it is a share of what was free at the start, whatever is freed later.',
      'max_file_store: 1000TB',
    ]),
    block('websocket', [
      `host: ${quoted(host)}`,
      `port: ${websocketPort || -1}`,
      ...(tls ? tlsLines(tls) : ['no_tls: true']),
    ]),
    cluster ? clusterLines(options, cluster) : [],
    accountLines(options),
    openPublishing ? [`no_auth_user: ${quoted(PUBLISHER_USER)}`] : [],
  ]
  return `${sections
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`
}
