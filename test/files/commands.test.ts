import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { renameSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest'
import { packagePath } from '../../node/system/package-path.ts'
import { ingestPaths } from '../../ops/sync/ingest-paths.ts'
import { NearsideClient } from '../../shared/client/index.ts'
import { linesFrom, pdfOf } from '../harness/binary-files.ts'
import { CLI, call, runCli, startTestStack } from '../harness/stack.ts'
import { folderOf, writeFiles } from './folders.ts'

const stack = await startTestStack()
afterAll(() => stack.close())

const { edges, ingest: ingestUrl, nats } = stack.addresses
const budgetMs = 60_000
const eventually = (check) => vi.waitFor(check, { timeout: 90_000, interval: 200 })

async function tenantNamed(name) {
  const tenant = await stack.tenant(name)
  const client = new NearsideClient({ edgeUrl: edges.eu, ingestUrl, token: tenant.token })
  const cli = (...args) => stack.cli(...args, '--tenant', name)
  async function storedIds() {
    const ids = []
    for await (const { id } of client.listDocuments()) ids.push(id)
    return ids.sort()
  }
  /** A command that runs until it is interrupted. */
  function start(...args) {
    const child = spawn(process.execPath, [CLI, ...args, '--tenant', name, '--data', stack.data.root])
    onTestFinished(() => child.kill('SIGKILL'))
    const output = { stdout: '', stderr: '' }
    for (const pipe of ['stdout', 'stderr']) child[pipe].on('data', (text) => (output[pipe] += text))
    async function interrupt() {
      child.kill('SIGINT')
      return (await once(child, 'close'))[0]
    }
    return { output, interrupt }
  }
  return { ...tenant, client, cli, storedIds, start }
}

describe('a folder', async () => {
  const { cli, client, storedIds, find, token } = await tenantNamed('folder')

  it('is ingested but for what is ignored, excluded or broken', async () => {
    const beir = { _id: 'd7', title: 'Ferns', text: 'Ferns like shade.', metadata: { shelf: 'x' } }
    const folder = folderOf({
      'care/kettle guide.md': '# Kettles\n\n## Hard water\n\nDescale the kettle with citric acid.',
      'bike.pdf': pdfOf([
        linesFrom(700, ['Pump the tyres.']),
        linesFrom(700, ['Oil the bicycle chain weekly.']),
      ]),
      'corpus.jsonl.gz': gzipSync(JSON.stringify(beir)),
      'scan.pdf': pdfOf(['scan']),
      'photo.png': '',
      'drafts/a.md': 'Unfinished.',
      'private.md': 'Salaries.',
      '.gitignore': 'private.md',
    })
    expect(
      await cli('ingest', folder, '--base-url', 'https://example.com/docs', '--exclude', 'drafts'),
    ).toEqual({
      code: 1,
      stdout: '3 documents in 4 files: 3 written, 1 refused.\n',
      stderr: expect.stringMatching(/Skipped .*photo\.png: .*\nRefused .*scan\.pdf: .*OCR/),
    })
    expect(await find('ferns', { filter: { shelf: 'x' } }, 'apac')).toEqual(['d7'])
    expect(await storedIds()).toEqual(['bike.pdf', 'care/kettle guide.md', 'd7'])
  })

  it('is searched, with the page of a PDF', async () => {
    const { stdout } = await cli('search', 'oil', 'a', 'chain', '-k', '1', '--budget-ms', `${budgetMs}`)
    expect(stdout).toMatch(
      /^1\. bike, page 2 .*\n +https:\/\/example.com\/docs\/bike.pdf#page=2\n +Oil the bicycle/,
    )
    const filtered = await cli('search', 'chain', '--filter', '{"shelf":"x"}', '--region', 'apac', '--json')
    expect(JSON.parse(filtered.stdout)).toMatchObject({
      candidates: [{ documentId: 'd7' }],
      metrics: { region: 'apac' },
    })
  })

  it('answers with a citation that leads to the section', async () => {
    const { code, stdout } = await cli('ask', 'How do I descale a kettle?', '--budget-ms', `${budgetMs}`)
    expect(stdout.split('\n')).toEqual([
      expect.stringMatching(/^Descale the kettle with citric acid\.? \[1\]/),
      '',
      '[1] Kettles › Hard water · https://example.com/docs/care/kettle%20guide.md#hard-water',
      '',
    ])
    expect(code).toBe(0)
  })

  it('streams its answer to the typed client', async () => {
    const events = []
    for await (const event of client.streamAnswer({ query: 'What do ferns like?', budgetMs }))
      events.push(event)
    const deltas = events.slice(1, -1).map(({ data }) => data.text)
    expect(events[0]).toMatchObject({ event: 'sources', data: { sources: { 0: { documentId: 'd7' } } } })
    expect(events.at(-1)).toMatchObject({ event: 'done', data: { answer: deltas.join('') } })
    expect(deltas.join('')).toContain('shade')
  })

  it('is retrieved by the LangChain example', async () => {
    const { stdout } = await runExample('langchain-retriever.js', [edges.eu, 'citric acid'], token)
    expect(stdout).toMatch(/^https:.*#hard-water\nDescale the kettle with citric acid\.\n\n/)
  })
})

function runExample(name, args, token) {
  const env = { NEARSIDE_TOKEN: token }
  return promisify(execFile)(process.execPath, [packagePath('examples', name), ...args], { env })
}

it('applies what the NATS example publishes, for a tenant with an unusual name', async () => {
  const { client } = await tenantNamed('café.*')
  await runExample('publish-over-nats.js', [nats, 'café.*'])
  const { writeToken } = await client.write([])
  const { candidates } = await client.search({ query: 'teapots', writeToken, budgetMs })
  expect(candidates).toMatchObject([{ documentId: 'hours', version: 2, text: 'The shop closes at six.' }])
})

it('writes, reads and deletes through the typed client', async () => {
  const { client } = await tenantNamed('client')
  const id = 'a/../b c?.md'
  const { results } = await client.write([
    { op: 'upsert', id, text: 'Tea.', metadata: { shelf: 'x' } },
    { op: 'upsert', id: 'lost', text: 'Tea.', regions: ['mars'] },
  ])
  expect(results.map(({ status }) => status)).toEqual(['applied', 'rejected'])
  expect(await client.getDocument(id)).toMatchObject({ id, text: 'Tea.' })
  expect(await client.deleteByFilter({ shelf: 'x' })).toMatchObject({ deleted: 1 })
  await expect(client.getDocument(id)).rejects.toMatchObject({ code: 'not_found' })
})

it("syncs edits and removals, after a dry run, and leaves other sources' documents alone", async () => {
  const { cli, client, storedIds, find } = await tenantNamed('sync')
  const root = folderOf({
    'docs/edited.md': 'Marmalade.',
    'docs/gone.md': 'Quince.',
    'docs/broken.md': 'Plums.',
    'docs/taken.md': 'Pears.',
    'docs/rows.csv': 'id,text\nr1,Apples\nr2,Figs\n',
    'docs-old/other.md': 'Cherries.',
  })
  const folder = join(root, 'docs')
  await ingestPaths({ paths: [folder, join(root, 'docs-old')], client })
  await client.write(['taken.md', 'clash.md'].map((id) => ({ op: 'upsert', id, text: 'From the API.' })))
  for (const name of ['gone.md', 'taken.md']) rmSync(join(folder, name))
  writeFiles(folder, {
    'edited.md': 'Honey.',
    'broken.md': '---\na: b: c\n---\n',
    'clash.md': 'Mine.',
    'rows.csv': 'id,text\nr1,Apples\n',
  })

  const before = await storedIds()
  const { changes } = JSON.parse((await cli('ingest', folder, '--sync', '--dry-run', '--json')).stdout)
  expect(changes.map(({ op, id }) => `${op} ${id}`)).toEqual([
    'upsert edited.md',
    'upsert r1',
    'delete gone.md',
    'delete r2',
  ])
  expect(await storedIds()).toEqual(before)

  const { stdout, stderr } = await cli('ingest', folder, '--sync')
  expect(stdout).toBe('2 documents in 4 files: 1 written, 1 unchanged, 2 deleted, 2 refused.\n')
  expect(stderr).toContain('the id "clash.md" belongs to another source')
  expect(await find('marmalade quince figs mine', { mode: 'keyword' })).toEqual([])
  expect(await storedIds()).toEqual(['broken.md', 'clash.md', 'edited.md', 'other.md', 'r1', 'taken.md'])
})

it('follows new, edited, renamed and newly ignored files with --watch, until Ctrl-C', async () => {
  const { start, storedIds, client } = await tenantNamed('watch')
  const folder = folderOf({ 'a.md': 'Marmalade.', 'b.md': 'Quince.' })
  const { output, interrupt } = start('ingest', folder, '--watch')
  await eventually(() => expect(output.stdout).toContain('2 written'))

  writeFiles(folder, { 'a.md': 'Honey.', 'new/c.md': 'Plums.' })
  renameSync(join(folder, 'b.md'), join(folder, 'd.md'))
  await eventually(async () => expect(await storedIds()).toEqual(['a.md', 'd.md', 'new/c.md']))
  expect((await client.getDocument('a.md')).text).toBe('Honey.')

  writeFiles(folder, { '.gitignore': 'new/' })
  await eventually(async () => expect(await storedIds()).toEqual(['a.md', 'd.md']))
  expect(await interrupt()).toBe(0)
})

/** Ingest, as seen through a line that carries one batch and then stalls. */
async function stallingIngest(token) {
  let batchCount = 0
  const server = createServer(async (request, response) => {
    const { method, url } = request
    if (method === 'POST' && ++batchCount > 1) return
    const { body } = await call(
      ingestUrl + url,
      token,
      method === 'GET' ? undefined : await json(request),
      method,
    )
    response.end(JSON.stringify(body))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return `http://127.0.0.1:${server.address().port}`
}

async function embeddedCount() {
  const { body } = await call(`${ingestUrl}/metrics`, null)
  return Number(/\{vector="embedded"\} (\d+)/.exec(body)[1])
}

it('shows progress and the time left, and after Ctrl-C goes on without embedding anything twice', async () => {
  const { start, cli, storedIds, token } = await tenantNamed('resume')
  // Long, but few tokens.
  const files = Array.from({ length: 20 }, (_, at) => [`${at}.txt`, `Note ${at} ${'x'.repeat(2000)}`])
  const folder = folderOf(Object.fromEntries(files))
  const embeddedBefore = await embeddedCount()

  const { output, interrupt } = start('ingest', folder, '--url', await stallingIngest(token))
  await eventually(() => expect(output.stderr).toMatch(/ [1-9]\d% · \d+\/39 KiB of text · \d+ (s|min) left/))
  expect(await interrupt()).toBe(130)
  expect(output.stderr).toContain('Run the same command to go on')

  const unchanged = (await storedIds()).length
  const report = JSON.parse((await cli('ingest', folder, '--json')).stdout)
  expect(report).toMatchObject({ documents: 20, unchanged, applied: 20 - unchanged })
  expect((await embeddedCount()) - embeddedBefore).toBe(20)
})

it('needs no stack for a dry run, and says so when it does need one', async () => {
  const cwd = folderOf({ 'a.md': '# Tea\x07\n\nBrew it.' })
  expect(await runCli(['ingest', '.', '--dry-run'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^write {2}a.md "Tea" \(16 characters\)\n.*nothing changed/),
  })
  expect(await runCli(['ask', 'tea'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^nearside: No stack is running.*`nearside dev`/),
  })
})

it.each([
  [['missing'], 'missing: it cannot be opened: no such file'],
  [['pictures'], 'There is nothing to ingest'],
  [['.', '--regions', 'mars'], 'no region "mars", only eu, apac'],
  [['.', '--url', edges.eu], 'is not an ingest server'],
])('names the cause of a mistake in its last line, and exits with 1: %#', async (args, cause) => {
  const cwd = folderOf({ 'a.md': 'Tea.', 'pictures/a.png': '' })
  const { code, stdout, stderr } = await runCli(['ingest', ...args, '--data', stack.data.root], { cwd })
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' })
  expect(stderr.trimEnd().split('\n').at(-1)).toContain(cause)
})

it('gives each of a file’s warnings, once', async () => {
  const cwd = folderOf({
    'parts.csv': 'text,size,made\nA,1,05/03/2024\nB,n/a,06/04/2024\nC,3,\nD,?,\nE,5,\n',
    'people.jsonl': '{"text":"A","customer":1234567890123456789,"since":"31/01/2023"}\n'.repeat(2),
  })
  expect((await runCli(['ingest', '.', '--dry-run'], { cwd })).stderr.match(/^Check .*/gm)).toEqual(
    [
      /parts.csv, line 2: 05\/03\/2024 in "made"/,
      /parts.csv, line 3: n\/a in "size"/,
      /people.jsonl, line 1: .*quotes/,
      /people.jsonl, line 1: .*dates in "since"/,
    ].map((warning) => expect.stringMatching(warning)),
  )
})
