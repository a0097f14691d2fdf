import { execFile } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { packagePath } from '../../node/system/package-path.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import type { StackOptions } from '../../ops/dev/config.ts'
import { startStack } from '../../ops/dev/stack.ts'
import { ensureSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import { fetchPast421 } from '../../shared/client/transport.ts'

export const CLI = packagePath('dist/cli/main.js')

// Tests assert behaviour, so nothing may be degraded just because the machine is busy.
const PATIENT = { budgetMs: 60_000 }

export function temporaryFolder() {
  return mkdtempSync(join(tmpdir(), 'nearside-test-'))
}

export function runCli(
  args: string[],
  { input, ...options }: { cwd?: string; env?: NodeJS.ProcessEnv; input?: string } = {},
) {
  return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
    const child = execFile(
      process.execPath,
      [CLI, ...args],
      { maxBuffer: 2 ** 28, ...options },
      (error, stdout, stderr) => resolve({ code: Number(error?.code ?? 0), stdout, stderr }),
    )
    child.stdin?.end(input)
  })
}

export async function call(
  url: string,
  token: string | null,
  body?: unknown,
  method = body === undefined ? 'GET' : 'POST',
) {
  const response = await fetchPast421(url, {
    method,
    // workerd closes an idle connection after five seconds, which would race with the next request.
    headers: {
      connection: 'close',
      'content-type': 'application/json',
      ...(token && { authorization: `Bearer ${token}` }),
    },
    body: body === undefined ? undefined : JSON.stringify(body),
  })
  const text = await response.text()
  const isJson =
    /json$/.test(response.headers.get('content-type')?.split(';')[0] ?? '') &&
    !/ndjson/.test(response.headers.get('content-type') ?? '')
  return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text }
}

/** Each tier's own settings, which `nearside.toml` spreads over several tables. */
export interface TierSettings {
  edge?: Record<string, unknown>
  replica?: Record<string, unknown>
  ingest?: Record<string, unknown>
  aggregator?: Record<string, unknown>
}

/** A change to the returned options counts from a tier's next start. */
export function withTables<Options extends StackOptions & TierSettings>(options: Options): Options {
  return {
    ...options,
    get tables() {
      const { answer, limits, aggregators, overflow, ...edge } = this.edge ?? {}
      const { limits: ingestLimits = limits, ...ingest } = this.ingest ?? {}
      const routes = JSON.parse(JSON.stringify({ aggregators, overflow }))
      return {
        ...{ answer, ingest, limits: ingestLimits, aggregator: this.aggregator ?? {} },
        edge: { ...edge, ...this.replica },
        regions: Object.fromEntries(this.regions.map((region) => [region, routes])),
      }
    },
  }
}

/**
 * Real NATS, workerd and weights, on free ports. Without `data` it runs in a folder of its own, which
 * `close` removes. Each part has `stop()` and `restart()`.
 */
export async function startTestStack(overrides: Partial<StackOptions & TierSettings> = {}) {
  const data = overrides.data ?? new DataFolder(temporaryFolder())
  const options = withTables({
    regions: ['eu', 'apac'],
    port: 0,
    threads: 1,
    logLevel: 'error',
    ...overrides,
    data,
  })
  const stack = await startStack(options)
  const { edges, ingest } = stack.addresses
  const [key] = await ensureSigningKeys(data)
  const token = (tenant: string, scopes = ['query', 'write'], claims = {}) =>
    signToken(key, { tenant, scopes, ttlSeconds: 7200, ...claims })

  /** A tenant's calls. Its searches and answers wait for its last write. */
  async function tenant(name: string) {
    const own = await token(name)
    let writeToken: string | undefined
    const ask =
      (path: string) =>
      (request: object, region = options.regions[0]) =>
        call(`${edges[region]}${path}`, own, { ...PATIENT, writeToken, ...request })
    async function send(method: string, path: string, body?: unknown, as = own) {
      const response = await call(`${ingest}${path}`, as, body, method)
      writeToken = response.body.writeToken ?? writeToken
      return response
    }
    const admin = await token(name, ['admin'])
    const search = ask('/v1/search')
    return {
      token: own,
      send,
      search,
      answer: ask('/v1/answer'),
      write: async (...changes: unknown[]) => (await send('POST', '/v1/changes', { changes })).body,
      admin: (method: string, body?: unknown) =>
        send(method, `/v1/tenants/${encodeURIComponent(name)}`, body, admin),
      /** The documents found, best first. Throws unless the search succeeds. */
      async find(query: string, request: object = {}, region?: string): Promise<string[]> {
        const { status, body } = await search({ query, ...request }, region)
        if (status !== 200) throw new Error(`The search answered ${status}: ${JSON.stringify(body)}`)
        return [...new Set<string>(body.candidates.map((candidate) => candidate.documentId))]
      },
    }
  }

  return {
    ...stack,
    options,
    data,
    token,
    tenant,
    cli: (...args: string[]) => runCli([...args, '--data', data.root]),
    restartEdge: (region: string) => stack.edges[region].restart(),
    async close() {
      await stack.stop()
      if (overrides.data === undefined) rmSync(data.root, { recursive: true, force: true })
    },
  }
}

export type TestStack = Awaited<ReturnType<typeof startTestStack>>
