// A fleet as an operator runs it: `nearside init`, then real processes, here on free loopback ports.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from '@nats-io/transport-node'
import { stringify } from 'smol-toml'
import { requireFreePort } from '../../node/server/http-server.ts'
import { killWithParent } from '../../node/system/kill-with-parent.ts'
import { packagePath } from '../../node/system/package-path.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { readFleetConfig } from '../../ops/fleet/config.ts'
import { readCredentials } from '../../ops/fleet/credentials.ts'
import { writeMachineFiles } from '../../ops/fleet/machine-files.ts'
import { natsServers } from '../../ops/fleet/nats-nodes.ts'
import { ensureSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import { ensureNatsServer } from '../../ops/nats/server-binary.ts'

const taken = new Set<number>()

/** The first of `count`, below the range that the system hands out, so that none is taken while its owner restarts. */
export async function freePort(count = 1): Promise<number> {
  const first = 20_000 + Math.floor(Math.random() * 12_000)
  for (let port = first; port < first + count; port += 1) {
    const free = await requireFreePort('a test', { host: '127.0.0.1', port }).catch(() => false)
    if (!free || taken.has(port)) return freePort(count)
    taken.add(port)
  }
  return first
}

export async function eventually<Value>(
  what: string,
  attempt: () => Promise<Value> | Value,
  waitMs = 90_000,
) {
  const giveUpAtMs = Date.now() + waitMs
  let cause: unknown
  while (Date.now() < giveUpAtMs) {
    try {
      const value = await attempt()
      if (value) return value
    } catch (error) {
      cause = error
    }
    await sleep(100)
  }
  throw new Error(`Gave up waiting until ${what}${cause ? `: ${cause}` : ''}`, { cause })
}

/** A process that can be killed and started again. `log` spans all its lives. */
export class Service {
  readonly log: string[] = []
  /** The line that `nearside serve --json` printed when it was last ready. */
  about = { url: '', adminUrl: '' }
  ended: Promise<number | null> = Promise.resolve(null)
  #child

  constructor(
    readonly name: string,
    readonly command: string[],
    readonly env: NodeJS.ProcessEnv = {},
  ) {}

  async start() {
    const [program, ...args] = this.command
    const child = spawn(program, args, { env: { ...process.env, ...this.env } })
    killWithParent(child)
    this.#child = child
    this.ended = once(child, 'close').then(([code]) => code)
    await new Promise((resolve, reject) => {
      createInterface(child.stderr).on('line', (line) => {
        this.log.push(line)
        if (line.endsWith('Server is ready')) resolve(null)
      })
      createInterface(child.stdout).once('line', (line) => {
        this.about = JSON.parse(line)
        if (this.about.url) resolve(null)
      })
      this.ended.then(() => reject(new Error(`${this.name} ended:\n${this.log.slice(-10).join('\n')}`)))
    })
    return this
  }

  signal(signal: NodeJS.Signals) {
    this.#child?.kill(signal)
  }

  stop(signal: NodeJS.Signals = 'SIGKILL') {
    this.signal(signal)
    return this.ended
  }
}

export async function natsNodes(count: number) {
  const nodes = []
  while (nodes.length < count)
    nodes.push({
      host: '127.0.0.1',
      port: await freePort(),
      websocketPort: await freePort(),
      routePort: await freePort(),
    })
  return nodes
}

/** `tables` is the content of `nearside.toml`. Starts its NATS nodes, and no tier. */
export async function startFleet(tables) {
  const folder = mkdtempSync(join(tmpdir(), 'nearside-fleet-'))
  const data = new DataFolder(join(folder, 'operator'))
  const configPath = join(folder, 'nearside.toml')
  writeFileSync(configPath, stringify(tables))
  const config = readFleetConfig(configPath)
  await writeMachineFiles(data, config)
  const program = await ensureNatsServer()
  const brokers = config.nats.nodes
    .map((_, at) => `nats-${at + 1}`)
    .map((name) => new Service(name, [program, '--config', data.path('fleet', `${name}.conf`)]))
  const services = [...brokers]
  await Promise.all(brokers.map((broker) => broker.start()))

  return {
    folder,
    data,
    configPath,
    brokers,
    services,
    /** Not yet started. `tables` replaces whole tables of the configuration, for this process alone. */
    tier(
      name: string,
      args: string[],
      own: { tables?: object; env?: NodeJS.ProcessEnv; data?: string } = {},
    ) {
      const path = join(folder, `${name}.toml`)
      writeFileSync(path, stringify({ ...tables, ...own.tables }))
      const flags = ['--config', path, '--data', own.data ?? data.root, '--json']
      services.push(
        new Service(
          name,
          [process.execPath, packagePath('dist/cli/main.js'), 'serve', ...args, ...flags],
          own.env,
        ),
      )
      return services.at(-1)
    },
    async token(tenant: string, scopes = ['query', 'write', 'admin']) {
      return signToken((await ensureSigningKeys(data))[0], { tenant, scopes, ttlSeconds: 86_400 })
    },
    connect: (user: string) =>
      connect({
        servers: natsServers(config),
        user,
        pass: readCredentials(data).natsPasswords[user],
        maxReconnectAttempts: -1,
        reconnectTimeWait: 250,
      }),
    async close({ keepFiles = false } = {}) {
      await Promise.all(services.map((service) => service.stop()))
      if (!keepFiles) return rmSync(folder, { recursive: true, force: true, maxRetries: 10 })
      for (const { name, log } of services) writeFileSync(join(folder, `${name}.log`), log.join('\n'))
    },
  }
}

export type Fleet = Awaited<ReturnType<typeof startFleet>>
