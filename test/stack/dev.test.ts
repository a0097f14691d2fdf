import { execFileSync, execSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { decodeJwt } from 'jose'
import { afterAll, afterEach, describe, expect, it } from 'vitest'
import { requireFreePort, serveHttp } from '../../node/server/http-server.ts'
import { eventually } from '../e2e/support.ts'
import { CLI, call, runCli, temporaryFolder } from '../harness/stack.ts'

const FREE = { host: '127.0.0.1', port: 0 }
const cwd = temporaryFolder()
const running = []
afterEach(() => {
  for (const child of running.splice(0)) child.kill('SIGKILL')
})
afterAll(() => rmSync(cwd, { recursive: true }))

/** Zombies have ended, so they are left out. */
function livingProcesses() {
  const rows = execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=']).toString().trim().split('\n')
  return rows
    .map((row) => row.trim().split(/\s+/))
    .filter(([, , state]) => !state.startsWith('Z'))
    .map(([pid, parent]) => ({ pid: Number(pid), parent: Number(parent) }))
}

async function startDev(args: string[], ready: RegExp, env = process.env) {
  const child = spawn(process.execPath, [CLI, 'dev', '--port', '0', '--threads', '1', ...args], { cwd, env })
  running.push(child)
  const output = { stdout: '', stderr: '' }
  const exited = once(child, 'close')
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (text) => {
      output.stderr += text
    })
    child.stdout.on('data', (text) => {
      output.stdout += text
      if (ready.test(output.stdout)) resolve(null)
    })
    exited.then(() => reject(new Error(output.stderr)))
  })
  const children = livingProcesses()
    .filter(({ parent }) => parent === child.pid)
    .map(({ pid }) => pid)
  return {
    output,
    async stop(signal: NodeJS.Signals) {
      expect(children.length).toBeGreaterThan(1)
      child.kill(signal)
      const [code] = await exited
      await eventually(() =>
        expect(livingProcesses().filter(({ pid }) => children.includes(pid))).toEqual([]),
      )
      return code
    },
  }
}

describe('nearside dev', () => {
  it('answers a sample question, prints a curl line that works, and leaves nothing behind', async () => {
    const dev = await startDev([], /^curl .*\n/m)
    expect(dev.output.stdout).toMatch(/citric acid.*\[1\]/s)
    const { sources } = JSON.parse(
      execSync(`${dev.output.stdout.match(/^curl .*/m)[0]} --silent --noproxy '*'`).toString(),
    )
    expect(sources[0].documentId).toBe('kettle.md')
    expect((await runCli(['dev', '--port', '0'], { cwd })).stderr).toMatch(/already runs from/)
    expect(await dev.stop('SIGINT')).toBe(0)
  })

  it("starts again without a network, on the user's own files, and names an LLM that it cannot reach", async () => {
    mkdirSync(join(cwd, 'docs'))
    writeFileSync(join(cwd, 'docs', 'bikes.md'), '# Chains\n\nOil a bicycle chain every month.')
    const closed = `http://127.0.0.1:${await requireFreePort('nothing', FREE)}`
    const args = ['docs', '--json', '--regions', 'eu', '--llm-url', `${closed}/v1`]
    const dev = await startDev(args, /\n/, { ...process.env, HF_ENDPOINT: closed, GOPROXY: 'off' })
    const url = expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/)
    const { edges, token, ...rest } = JSON.parse(dev.output.stdout)
    expect({ edges, ...rest }).toMatchObject({
      edges: { eu: url },
      aggregators: { eu: url },
      ingest: url,
      nats: expect.stringMatching(/^nats:/),
    })

    const { body } = await call(`${edges.eu}/v1/answer`, token, {
      query: 'How often do I oil a chain?',
      budgetMs: 60_000,
    })
    expect(body).toMatchObject({ generator: 'extractive', answer: expect.stringContaining('every month') })
    expect(dev.output.stderr).toContain(closed.replace('http://', ''))
    const found = await runCli(['search', 'kettle', '--tenant', 'demo', '--json'], { cwd })
    expect(JSON.parse(found.stdout).candidates.map(({ documentId }) => documentId)).toEqual(['bikes.md'])
    await dev.stop('SIGKILL')
  })

  it('runs the same models, and the same stored vectors, on onnxruntime-web', async () => {
    const dev = await startDev(['--empty', '--json', '--regions', 'eu', '--runtime', 'onnx'], /\n/)
    const { edges, token } = JSON.parse(dev.output.stdout)
    const { body } = await call(`${edges.eu}/v1/search`, token, {
      query: 'lubricating a bike',
      mode: 'vector',
      rerank: true,
      budgetMs: 60_000,
    })
    expect(body).toMatchObject({ candidates: [{ documentId: 'bikes.md' }], metrics: { degraded: [] } })
    expect(await dev.stop('SIGTERM')).toBe(0)
  })

  it('names what keeps it from starting', async () => {
    const holder = await serveHttp('a rival', FREE, () => new Response())
    const { port } = new URL(holder.url)
    const bare = { ...process.env, PATH: '', NEARSIDE_CACHE: join(cwd, 'cache'), HF_ENDPOINT: holder.url }
    const cases = [
      [['--port', port], `Port ${port}, for the eu edge, is already in use`],
      [['--port', '0', '--model', './absent'], 'absent'],
      [['nowhere'], 'no file or folder nowhere'],
      [['--regions', 'EU west'], '--regions'],
      [['--llm-url', 'localhost:8000'], 'OpenAI-style base URL'],
    ]
    for (const [args, cause] of cases) {
      expect(await runCli(['dev', ...args], { cwd, env: bare })).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(cause),
      })
    }
    await holder.close(0)
  })
})

describe('nearside token', () => {
  it('prints a JWT and nothing else', async () => {
    const args = ['--tenant', 'é 1', '--scope', 'query,admin', '--filter', '{"shelf":"x"}', '--ttl', '90m']
    const { stdout, stderr } = await runCli(['token', ...args], { cwd })
    expect([stdout, stderr]).toEqual([expect.stringMatching(/^[\w-]+\.[\w-]+\.[\w-]+\n$/), ''])
    const { iat, exp, ...claims } = decodeJwt(stdout)
    expect(claims).toEqual({
      tenant: 'é 1',
      scope: 'query admin',
      filter: { shelf: 'x' },
      sub: expect.stringContaining('@'),
    })
    expect(exp - iat).toBeCloseTo(5400, -1)
  })

  it.each([
    ['--scope', 'root'],
    ['--ttl', 'soon'],
    ['--filter', '{"a":{"$like":1}}'],
  ])('refuses %s %s', async (...args) => {
    expect(await runCli(['token', '--tenant', 't', ...args], { cwd })).toMatchObject({ code: 1, stdout: '' })
  })
})
