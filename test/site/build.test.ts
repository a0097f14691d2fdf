import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import { DEFAULT_EMBEDDER } from '../../node/models/presets.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { ensureSigningKeys, newSigningKey, signToken } from '../../ops/keys/signing-keys.ts'
import { buildSite } from '../../ops/site/build-site.ts'
import { startPreview } from '../../ops/site/preview.ts'
import { IngestReport } from '../../ops/sync/ingest-report.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import { startScriptedLlm } from '../harness/scripted-llm.ts'
import { CLI, call, runCli, temporaryFolder } from '../harness/stack.ts'
import { dryRun } from './wrangler.ts'

const root = temporaryFolder()
afterAll(() => rmSync(root, { recursive: true }))

const at = (...segments) => join(root, ...segments)
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => /\.\w+$/.test(name))
    .sort()

function write(files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(at(name)), { recursive: true })
    writeFileSync(at(name), text)
  }
}

async function build(options = {}) {
  const report = new IngestReport()
  const usual = {
    paths: [at('docs')],
    out: at('site'),
    sources: {},
    tenant: 'demo',
    isPublic: false,
    llms: [],
  }
  const data = new DataFolder(at('.nearside'))
  const site = await buildSite(
    { ...usual, data, model: DEFAULT_EMBEDDER, chunksMax: 100, ...options },
    report,
  )
  return { ...site, report }
}

// No earlier run has left this text's vector in the user's cache.
const unseen = () => `Batch ${crypto.randomUUID()}.`

write({
  'docs/kettle.md':
    '---\nroom: kitchen\n---\n# Kettles\n\nKettles boil water.\n\n## Descaling\n\nDescale a kettle with citric acid.',
  'docs/pets/cats.txt': `Cats sleep for about fifteen hours a day. ${unseen()}`,
  'docs/old.txt': 'Marmalade is made from bitter oranges.',
})

describe('a site that needs tokens', () => {
  let first: { code: number; stdout: string }
  let preview: { url: string; token: string }
  let child: ChildProcess
  const search = (request, token = preview.token) =>
    call(`${preview.url}/v1/search`, token, { budgetMs: 60_000, ...request })

  beforeAll(async () => {
    const flags = ['--out', 'site', '--base-url', 'https://example.com/docs', '--clean-urls', '--json']
    first = await runCli(['build', 'docs', ...flags], { cwd: root })
    child = spawn(process.execPath, [CLI, 'preview', 'site', '--port', '0', '--json'], {
      cwd: root,
      stdio: ['ignore', 'pipe', 'ignore'],
    })
    preview = JSON.parse((await once(createInterface(child.stdout), 'line'))[0])
  })
  afterAll(() => child.kill())

  it('is uploaded by wrangler just as it was built', async () => {
    expect(first.code).toBe(0)
    expect(JSON.parse(first.stdout)).toMatchObject({ documents: 3, chunks: 4, public: false, refused: [] })
    const { uploaded, said } = await dryRun(at('site'), root)
    expect(said).toContain('env.ASSETS')
    expect(said).not.toMatch(/warning/i)
    for (const name of readdirSync(at('site/worker'))) {
      expect(readFileSync(join(uploaded, name)).equals(readFileSync(at('site/worker', name))), name).toBe(
        true,
      )
    }
  })

  it('searches by meaning, and answers with links, on workerd alone', async () => {
    const { body } = await search({ query: 'feline napping habits' })
    expect(body.candidates[0].documentId).toBe('pets/cats.txt')
    expect(body.metrics).toMatchObject({ degraded: [], cold: true })
    const filtered = await search({ query: 'feline napping habits', filter: { room: 'kitchen' } })
    expect(filtered.body.candidates.map(({ documentId }) => documentId)).toEqual(['kettle.md', 'kettle.md'])
    const answer = await call(`${preview.url}/v1/answer`, preview.token, {
      query: 'How do I descale a kettle?',
    })
    expect(answer.body).toMatchObject({
      generator: 'extractive',
      answer: expect.stringContaining('citric acid. [1]'),
    })
    expect(answer.body.sources[0].url).toBe('https://example.com/docs/kettle#descaling')
  })

  it("takes only its own keys' tokens, and applies their tenant and filter", async () => {
    const [key] = await ensureSigningKeys(new DataFolder(at('.nearside')))
    const claims = { tenant: 'demo', scopes: ['query'], ttlSeconds: 60 }
    const found = async (token) => {
      const { status, body } = await search({ query: 'cats' }, token)
      return body.candidates?.length ?? status
    }
    expect(await found(null)).toBe(401)
    expect(await found(await signToken(await newSigningKey(), claims))).toBe(401)
    expect(await found(await signToken(key, claims))).toBe(4)
    expect(await found(await signToken(key, { ...claims, tenant: 'other' }))).toBe(0)
    expect(await found(await signToken(key, { ...claims, filter: { room: 'kitchen' } }))).toBe(2)
    expect((await search({ query: 'cats', writeToken: 'x' })).body.code).toBe('invalid_write_token')
  })

  it('holds no private key and no path of the machine, and serves none of its files', async () => {
    const [key] = await ensureSigningKeys(new DataFolder(at('.nearside')))
    for (const name of filesIn(at('site')).filter((name) => /^(assets|worker|wrangler)/.test(name))) {
      const bytes = readFileSync(at('site', name))
      expect([bytes.includes(key.d), bytes.includes(root)], name).toEqual([false, false])
    }
    const assets = filesIn(at('site/assets'))
    expect(assets.some((name) => name.endsWith('shard-0.bin'))).toBe(true)
    for (const name of assets.flatMap((asset) => [
      asset,
      `playground/${asset}`,
      `playground/..%2F${asset}`,
    ])) {
      expect((await call(`${preview.url}/${name}`, preview.token)).status, name).toBe(404)
    }
  })

  it("is rebuilt from what changed, keeping the user's own files and settings", async () => {
    write({ 'docs/pets/cats.txt': `Cats purr when they are content. ${unseen()}`, 'site/notes.txt': 'mine' })
    rmSync(at('docs/old.txt'))
    appendFileSync(
      at('site/wrangler.toml'),
      '[vars.NEARSIDE_EDGE]\nlimits = { topKMax = 7 }\nplayground = false\n',
    )
    const second = await build()
    expect(second).toMatchObject({ chunks: 3, embedded: 1 })
    expect(readdirSync(at('site/assets/sites'))).toEqual([second.revision])
    expect(readFileSync(at('site/notes.txt'), 'utf8')).toBe('mine')

    const texts = async () =>
      (await search({ query: 'marmalade', topK: 7 })).body.candidates.map(({ text }) => text).join()
    await vi.waitFor(async () => expect(await texts()).toContain('purr'), { timeout: 60_000, interval: 250 })
    expect(await texts()).not.toContain('Marmalade')
    expect((await search({ query: 'cats', topK: 8 })).body.code).toBe('limit_exceeded')
    expect((await call(preview.url, null)).status).toBe(404)
  })

  it('stops with its preview', async () => {
    child.kill('SIGTERM')
    expect(await once(child, 'exit')).toEqual([0, null])
    await vi.waitFor(() => expect(fetch(`${preview.url}/healthz`)).rejects.toThrow(), { timeout: 30_000 })
  })

  it('is the same when nothing changed, also if it lies among its documents', async () => {
    const out = at('docs/site')
    onTestFinished(() => rmSync(out, { recursive: true }))
    const earlier = await build({ out })
    write({ 'docs/site/notes.txt': 'Not a document.' })
    expect(await build({ out })).toMatchObject({ revision: earlier.revision, embedded: 0 })
  })
})

it('opens a public site for search and streamed answers only, limited per address', async () => {
  const llm = await startScriptedLlm({ text: 'Use citric acid [1].' })
  onTestFinished(() => llm.close())
  vi.stubEnv('NEARSIDE_LLM_API_KEY', 'key-of-the-llm')
  onTestFinished(() => vi.unstubAllEnvs())
  const built = await runCli(
    ['build', 'docs', '--out', 'open', '--public', '--llm-url', llm.url, '--data', 'unused'],
    { cwd: root },
  )
  expect(built.stderr).toContain('Cloudflare cannot reach http://127.0.0.1')
  expect(existsSync(at('unused'))).toBe(false)
  expect(readFileSync(at('open/worker/index.js'), 'utf8')).not.toContain('key-of-the-llm')

  const settings = 'public = { answersPerMinute = 4, addressHeader = "x-visitor" }\nlogLevel = "error"'
  appendFileSync(at('open/wrangler.toml'), `[vars.NEARSIDE_EDGE]\n${settings}\n`)
  const { url, close } = await startPreview(at('open'), 0)
  onTestFinished(close)
  const question = { query: 'How do I descale a kettle?', budgetMs: 60_000 }
  const from = (address) =>
    new NearsideClient({
      edgeUrl: url,
      retries: 0,
      fetch: (target, init) => fetch(target, { ...init, headers: { ...init.headers, 'x-visitor': address } }),
    })
  expect((await from('192.0.2.1').search(question)).candidates[0].id).toBe('kettle.md#1')
  const events = []
  for await (const event of from('192.0.2.1').streamAnswer(question)) events.push(event)
  expect(events.at(-1).data).toMatchObject({ generator: 'llm', answer: 'Use citric acid [1].' })
  expect(llm.requests[0].headers.authorization).toBe('Bearer key-of-the-llm')

  const burst = await Promise.allSettled([1, 2].map(() => from('192.0.2.2').answer(question)))
  expect(burst.map(({ reason }) => reason?.code).sort()).toEqual(['rate_limited', undefined])
  expect((await from('192.0.2.3').answer(question)).generator).toBe('llm')
  for (const path of ['v1/embeddings', 'v1/chat/completions', 'mcp']) {
    expect((await call(`${url}/${path}`, null, {})).status, path).toBe(401)
  }
  for (const path of ['v1/models', 'metrics'])
    expect((await call(`${url}/${path}`, null)).status, path).toBe(401)
})

describe('a build', () => {
  it('leaves alone a folder or file that it did not make', async () => {
    write({ 'theirs/assets/logo.svg': '<svg/>', 'theirs/wrangler.toml': 'name = "theirs"' })
    symlinkSync(at('theirs'), at('link'))
    for (const out of [at('theirs'), at('link'), at('docs'), root]) {
      await expect(build({ out })).rejects.toThrow('holds files that `nearside build` did not make')
    }
    await expect(build({ out: at('theirs/wrangler.toml') })).rejects.toThrow('is a file')
    expect(filesIn(at('theirs'))).toEqual(['assets/logo.svg', 'wrangler.toml'])
  })

  it('reports by name what it leaves out, such as a document that is limited to a region', async () => {
    const rows = [
      { id: 'free', text: 'Kettles boil water.' },
      { id: 'bound', text: 'Kettles boil water.', regions: ['eu'] },
    ]
    write({
      'mixed/rows.jsonl': rows.map((row) => JSON.stringify(row)).join('\n'),
      'mixed/torn.docx': 'not a zip',
    })
    const { chunks, report } = await build({ paths: [at('mixed')], out: at('mixed-site') })
    expect(chunks).toBe(1)
    expect(report.refused).toMatchObject([
      { path: at('mixed/rows.jsonl'), place: 'line 2', reason: expect.stringContaining('limited to eu') },
      { path: at('mixed/torn.docx') },
    ])
  })

  it('changes nothing when it fails', async () => {
    const out = at('kept')
    await build({ out })
    const state = () => [filesIn(out), readFileSync(join(out, 'worker/index.js'), 'utf8').slice(0, 1000)]
    const before = state()
    mkdirSync(at('empty'))
    await expect(build({ out, paths: [at('empty')] })).rejects.toThrow('nothing to build')
    await expect(build({ out, paths: [at('missing')] })).rejects.toThrow('no such file')
    await expect(build({ out, paths: [join(out, 'assets')] })).rejects.toThrow('is inside --out')
    await expect(build({ out, chunksMax: 2 })).rejects.toThrow('passes 2 chunks')
    appendFileSync(join(out, 'wrangler.toml'), '[assets]\nrun_worker_first = false\n')
    await expect(build({ out, isPublic: true })).rejects.toThrow('wrangler.toml is not valid')
    writeFileSync(join(out, 'wrangler.toml'), 'name = "mine"')
    await expect(build({ out, isPublic: true })).rejects.toThrow('has lost the block')
    expect(state()).toEqual(before)
    await expect(build({ out: at('never'), chunksMax: 2 })).rejects.toThrow()
    expect(existsSync(at('never'))).toBe(false)
  })

  it('knows a folder of format 1, and refuses a later one', async () => {
    write({
      'v1/.nearside-build.json': '{"format":1,"kind":"live edge"}',
      'v2/.nearside-build.json': '{"format":2,"kind":"site"}',
    })
    await expect(build({ out: at('v1') })).rejects.toThrow('holds a live edge, not a site')
    await expect(build({ out: at('v2') })).rejects.toThrow('format 2')
  })
})
