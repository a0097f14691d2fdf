// The whole stack, confined to one core and then to two, given the same documents over HTTP.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { packagePath } from '../../node/system/package-path.ts'
import { race } from '../support/timing.ts'

interface PinnedStack {
  write(texts: string[]): Promise<void>
  stop(): Promise<void>
}

async function startOnCores(cores: string): Promise<PinnedStack> {
  const data = await mkdtemp(join(tmpdir(), 'nearside-bench-'))
  const dev = [packagePath('dist/cli/main.js'), 'dev', '--empty', '--json', '--regions', 'eu', '--port', '0']
  const child = spawn('taskset', ['-c', cores, process.execPath, ...dev, '--data', data], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, NEARSIDE_VECTOR_CACHE: '' },
  })
  const ended = once(child, 'exit')
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next()
  if (!line) throw new Error(`The stack did not start on cores ${cores}.`)
  const { ingest, token } = JSON.parse(line)
  let written = 0
  return {
    async write(texts) {
      // Each text is numbered, since ingest would not embed one that it had seen.
      const changes = texts.map((text) => ({ op: 'upsert', id: `${++written}`, text: `${written}. ${text}` }))
      const response = await fetch(`${ingest}/v1/changes`, {
        method: 'POST',
        headers: {
          authorization: `Bearer ${token}`,
          'content-type': 'application/json',
          connection: 'close',
        },
        body: JSON.stringify({ changes }),
      })
      const { results } = (await response.json()) as { results?: { status: string }[] }
      if (!results?.every(({ status }) => status === 'applied'))
        throw new Error(`Ingest answered ${response.status} without applying every change.`)
    },
    async stop() {
      child.kill()
      await ended
      await rm(data, { recursive: true })
    },
  }
}

/** Documents committed a second, on one core and on two. */
export async function ingestRates(texts: string[], rounds: number): Promise<number[]> {
  const stacks: PinnedStack[] = []
  try {
    for (const cores of ['0', '0,1']) stacks.push(await startOnCores(cores))
    const times = await race(
      stacks.map((stack) => () => stack.write(texts)),
      rounds,
      1,
    )
    return times.map((ms) => (1000 * texts.length) / ms)
  } finally {
    await Promise.all(stacks.map((stack) => stack.stop()))
  }
}
