// Downloads, from a scripted hub that serves the tiny models.
import { createHash } from 'node:crypto'
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { beforeEach, describe, expect, it, vi } from 'vitest'
import { loadInThisThread } from '../../node/models/load-model.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { pullModel } from '../../node/models/pull.ts'
import { runCli } from '../harness/stack.ts'
import { localServer } from './local-server.ts'
import { fixture, flipLastBit, scratchFolder, useEmptyCache } from './tiny.ts'

const COMMIT = 'c'.repeat(40)

let cache: string
beforeEach(() => {
  cache = useEmptyCache()
  vi.stubEnv('HF_TOKEN', '')
})

/** Like the real one, it redirects weights to a second origin. `send` may spoil them there. */
async function startHub(send = (response, bytes) => response.end(bytes)) {
  const requests = []
  const note = (origin, { url, headers }) =>
    requests.push({ origin, url, authorization: headers.authorization })
  const cdn = await localServer((request, response) => {
    note('cdn', request)
    send(response, readFileSync(fixture(`tiny${request.url}`)))
  })
  const hub = await localServer((request, response) => {
    note('hub', request)
    const [, owner, model, path] = /^\/(.*?)\/(.*?)\/resolve\/.*?\/(.*)$/.exec(request.url)
    const name = owner === 'tiny' ? model : 'embedder'
    if (owner === 'private') return response.writeHead(401).end()
    if (!existsSync(fixture(`tiny/${name}/${path}`))) return response.writeHead(404).end()
    const bytes = readFileSync(fixture(`tiny/${name}/${path}`))
    response.setHeader('x-repo-commit', COMMIT)
    if (path.endsWith('.json')) return response.end(bytes)
    const tag = `"${createHash('sha256').update(bytes).digest('hex')}"`
    response.writeHead(302, { location: `${cdn.url}/${name}/${path}`, 'x-linked-etag': tag }).end()
  })
  vi.stubEnv('HF_ENDPOINT', hub.url)
  return { requests, stop: hub.stop }
}

const cachedFiles = () => readdirSync(cache, { recursive: true }).join('\n')

describe('a model named on the hub', () => {
  it('is the model that its folder is, read at one commit', async () => {
    const { requests } = await startHub()
    const { identity } = await prepareModel('tiny/embedder')
    expect(identity).toEqual({
      ...(await prepareModel(fixture('tiny/embedder'))).identity,
      name: 'tiny/embedder',
    })
    expect(requests.filter(({ origin, url }) => origin === 'hub' && !url.includes(COMMIT))).toHaveLength(1)
  })

  it('needs no network the second time, even to be packed again', async () => {
    const { requests } = await startHub()
    const first = await prepareModel('tiny/embedder')
    requests.length = 0
    expect(await prepareModel('tiny/embedder')).toEqual(first)
    rmSync(first.folder, { recursive: true })
    expect(await prepareModel('tiny/embedder')).toEqual(first)
    expect(requests).toEqual([])
  })

  it('is fetched again if its cached weights have gone bad', async () => {
    await startHub()
    const first = await prepareModel('tiny/embedder')
    rmSync(first.folder, { recursive: true })
    const weights = join(cache, 'models/hub/tiny--embedder/main/model.safetensors')
    writeFileSync(weights, flipLastBit(readFileSync(weights)))
    expect(await prepareModel('tiny/embedder')).toEqual(first)
  })

  it('survives a dropped connection', async () => {
    let attempts = 0
    await startHub((response, bytes) =>
      attempts++ ? response.end(bytes) : response.write(bytes.subarray(9), () => response.destroy()),
    )
    await loadInThisThread(await prepareModel('tiny/embedder'))
  })

  it('is refused, and not kept, if it arrives with the wrong hash', async () => {
    await startHub((response, bytes) => response.end(flipLastBit(bytes)))
    await expect(prepareModel('tiny/embedder')).rejects.toThrow(/model.safetensors .* has the SHA-256/)
    expect(cachedFiles()).not.toMatch(/safetensors$|partial/m)
  })

  it("is refused if a mirror serves other files under a preset's name", async () => {
    await startHub()
    await expect(prepareModel(DEFAULT_EMBEDDER)).rejects.toMatchObject({ code: 'corrupt_data' })
  })

  it('sends HF_TOKEN to the hub alone', async () => {
    const { requests } = await startHub()
    vi.stubEnv('HF_TOKEN', 'made-up')
    await prepareModel('tiny/reranker')
    const seen = new Set(requests.map(({ origin, authorization }) => `${origin}: ${authorization}`))
    expect([...seen].sort()).toEqual(['cdn: undefined', 'hub: Bearer made-up'])
  })

  it.each([
    ['private/model', /answered 401 .* HF_TOKEN/],
    ['tiny/mistyped', /tiny\/mistyped has no config.json/],
    ['./no/such/folder', /neither a folder nor a hub name/],
  ])('says why %s cannot be had', async (name, message) => {
    await startHub()
    await expect(prepareModel(name)).rejects.toMatchObject({
      code: 'model_missing',
      message: expect.stringMatching(message),
    })
  })

  it('says how to do without a hub that cannot be reached', async () => {
    ;(await startHub()).stop()
    await expect(prepareModel('tiny/embedder')).rejects.toThrow(/ECONNREFUSED.*nearside models pull/)
  })
})

describe('nearside models', () => {
  it('pulls folders that work with no network and an empty cache', async () => {
    const { requests } = await startHub()
    const { stdout } = await runCli([
      'models',
      'pull',
      'tiny/embedder',
      'tiny/reranker',
      'tiny/roberta',
      '--out',
      scratchFolder(),
      '--json',
    ])
    const { models } = JSON.parse(stdout)
    expect(models.map(({ runtime }) => runtime)).toEqual(['tuned', 'tuned', 'onnx'])

    useEmptyCache()
    requests.length = 0
    for (const { name, folder, fingerprint } of models) {
      expect((await prepareModel(folder)).identity).toMatchObject({ name, fingerprint })
    }
    expect(requests).toEqual([])

    const weights = join(models[0].folder, 'model.safetensors')
    writeFileSync(weights, flipLastBit(readFileSync(weights)))
    await expect(prepareModel(models[0].folder)).rejects.toThrow('is pinned')
  })

  it("adds a second runtime's files to a folder, under the same fingerprint", async () => {
    await startHub()
    const out = scratchFolder()
    const { folder, fingerprint } = await pullModel('tiny/embedder', out, 'onnx')
    expect((await prepareModel(folder)).identity.fingerprint).toBe(fingerprint)
    await pullModel('tiny/embedder', out, 'tuned')
    for (const runtime of ['tuned', 'onnx']) {
      expect(await prepareModel(folder, { runtime })).toMatchObject({ runtime, identity: { fingerprint } })
    }
  })

  it('leaves alone a folder that it did not make', async () => {
    await startHub()
    const out = scratchFolder()
    mkdirSync(join(out, 'tiny--embedder'))
    await expect(pullModel('tiny/embedder', out)).rejects.toThrow('Choose another --out')
  })

  it('lists the presets', async () => {
    const { models } = JSON.parse((await runCli(['models', 'list', '--json'])).stdout)
    expect(models.map(({ name }) => name)).toEqual(
      expect.arrayContaining([DEFAULT_EMBEDDER, DEFAULT_RERANKER]),
    )
  })
})
