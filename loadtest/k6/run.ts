import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'

const K6 = process.env.K6 || 'k6'
const SCRIPT = fileURLToPath(new URL('traffic.js', import.meta.url))
const FLAGS = ['--quiet', '--no-color', '--no-usage-report', '--no-thresholds', '--log-format=raw']

export interface Stream {
  name: string
  url: string
  token: string
  connections: number
  seconds: number
  /** Whether each connection asks again when it is answered, instead of at `atMs`. */
  closed?: boolean
  /** Whether it then ignores `Retry-After`. */
  eager?: boolean
  requests: Array<{ atMs?: number; body: string }>
}

export interface Sample {
  stream: string
  /** When the request was due and when its response ended, from the start of the run. */
  atMs: number
  endMs: number
  /** To the last byte or, for an answer, to the first token. */
  ms: number
  /** 0 when no response came, or a stream broke off. */
  status: number
  /** Why no response came. */
  error?: string
  /** The headers `Nearside-Degraded` and `Server-Timing`. */
  degraded?: string
  timing?: string
  /** Who wrote an answer. */
  generator?: string
}

export function requireK6(): void {
  if (spawnSync(K6, ['version']).status === 0) return
  throw new Error(
    `"${K6}" cannot be run. Install k6 with \`brew install k6\` or \`conda install -c conda-forge k6\`, ` +
      'or set K6 to its path.',
  )
}

/** Runs the streams side by side. `alongside` is told the instant that `atMs` counts from. */
export async function runK6(
  streams: readonly Stream[],
  alongside?: (startAtMs: number) => Promise<unknown>,
): Promise<Sample[]> {
  const busy = streams.filter(({ requests }) => requests.length > 0)
  if (busy.length === 0) {
    await alongside?.(Date.now())
    return []
  }
  const plan = mkdtempSync(join(tmpdir(), 'nearside-k6-'))
  const write = (name: string, value: unknown) =>
    writeFileSync(join(plan, `${name}.json`), JSON.stringify(value))
  write(
    'streams',
    busy.map(({ requests: _requests, ...stream }) => stream),
  )
  for (const { name, requests } of busy) write(name, requests)

  // An empty address turns off k6's own API server.
  const k6 = spawn(K6, ['run', ...FLAGS, '--address=', '--env', `PLAN=${plan}`, SCRIPT], {
    stdio: ['ignore', 'ignore', 'pipe'],
    env: { ...process.env, NO_PROXY: '127.0.0.1' },
  })
  const stop = () => k6.kill()
  process.on('exit', stop)
  const samples: Sample[] = []
  let complaint = ''
  let beside: Promise<unknown> | undefined
  createInterface({ input: k6.stderr }).on('line', (line) => {
    if (line.startsWith('{"stream"')) samples.push(JSON.parse(line))
    else if (line.startsWith('{"startAtMs"')) beside = alongside?.(JSON.parse(line).startAtMs)
    else complaint = line
  })
  try {
    const [code] = await once(k6, 'close')
    await beside
    if (code !== 0 || samples.length === 0) throw new Error(`k6 failed with status ${code}: ${complaint}`)
    return samples.sort((a, b) => a.atMs - b.atMs)
  } finally {
    process.off('exit', stop)
    rmSync(plan, { recursive: true })
  }
}
