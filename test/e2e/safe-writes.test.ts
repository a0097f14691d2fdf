import { cpSync, renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { openIngestModels } from '../../ingest/embedding/ingest-models.ts'
import { ingestSettingsSchema } from '../../ingest/settings.ts'
import { startIngest } from '../../ingest/start.ts'
import { DEFAULT_EMBEDDER, prepareModel } from '../../node/models/prepare.ts'
import { Resources } from '../../node/server/resources.ts'
import { ensureSigningKeys, publicKeySet } from '../../ops/keys/signing-keys.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import { call, startTestStack, type TestStack, temporaryFolder } from '../harness/stack.ts'
import { eventually, statuses, upsert } from './support.ts'

let stack: TestStack
beforeAll(async () => {
  stack = await startTestStack({ regions: ['eu'] })
})
afterAll(() => stack?.close())

const clientOf = async (tenant: string) =>
  new NearsideClient({ ingestUrl: stack.addresses.ingest, token: await stack.token(tenant), retries: 0 })

async function idsOf(client: NearsideClient) {
  const ids = []
  for await (const { id } of client.listDocuments()) ids.push(id)
  return ids.sort()
}

describe('a conditional write', () => {
  const REFUSED = { code: 'precondition_failed', status: 412 }

  it('wins alone among saves that were all sent before any was committed', async () => {
    const client = await clientOf('editors')
    await client.putDocument({ id: 'a', text: 'The first draft.' })
    const { etag } = await client.getDocumentWithEtag('a')
    const texts = [1, 2, 3, 4, 5].map((editor) => `The draft of editor ${editor}.`)
    const saves = await Promise.allSettled(
      texts.map((text) => client.putDocument({ id: 'a', text }, { ifMatch: etag })),
    )
    const winner = saves.findIndex(({ status }) => status === 'fulfilled')
    expect(saves.toSpliced(winner, 1)).toMatchObject(Array(4).fill({ reason: REFUSED }))
    expect(await client.getDocumentWithEtag('a')).toMatchObject({
      document: { text: texts[winner] },
      etag: saves[winner].value.etag,
    })
  })

  it('is refused after a change of metadata alone, a delete, or a delete and the same text again', async () => {
    const client = await clientOf('late-saves')
    const document = { id: 'a', text: 'A plan.' }
    const first = await client.putDocument(document, { ifNoneMatch: '*' })
    await expect(client.putDocument(document, { ifNoneMatch: '*' })).rejects.toMatchObject(REFUSED)
    const { etag } = await client.putDocument({ ...document, metadata: { secret: true } })
    await expect(client.deleteDocument('a', { ifMatch: first.etag })).rejects.toMatchObject(REFUSED)
    await client.deleteDocument('a', { ifMatch: etag })
    for (const ifMatch of [etag, '*'])
      await expect(client.putDocument(document, { ifMatch })).rejects.toMatchObject(REFUSED)
    expect(await idsOf(client)).toEqual([])
    await client.putDocument(document, { ifNoneMatch: '*' })
    for (const ifMatch of [first.etag, '', '"other"'])
      await expect(client.putDocument(document, { ifMatch })).rejects.toMatchObject(REFUSED)
  })

  it('keeps its ETag through a write that changes nothing and a change of shards, weak or in a list', async () => {
    const client = await clientOf('steady')
    const { etag } = await client.putDocument({ id: 'a', text: 'A plan.' })
    await (await stack.tenant('steady')).admin('PUT', { shards: 2 })
    for (const ifMatch of [etag, `W/${etag}`, `"other", ${etag}`])
      expect(await client.putDocument({ id: 'a', text: 'A plan.' }, { ifMatch })).toMatchObject({
        status: 'unchanged',
        etag,
      })
  })

  it('is described in OpenAPI, and refused for a batch, which would ignore it', async () => {
    const { ingest } = stack.addresses
    const { get, put } = (await call(`${ingest}/openapi.json`, null)).body.paths['/v1/documents/{id}']
    expect(get.responses[200].headers).toHaveProperty('ETag')
    expect(put.parameters).toContainEqual(expect.objectContaining({ name: 'If-Match', in: 'header' }))
    const headers = { authorization: `Bearer ${await stack.token('batch')}`, 'if-match': '*' }
    expect(
      (await fetch(`${ingest}/v1/changes`, { method: 'POST', headers, body: '{"changes":[]}' })).status,
    ).toBe(400)
  })
})

it('deletes by a negation only if it spares something, or when told to', async () => {
  const client = await clientOf('filters')
  const note = (id: string, team: string, year: number) => upsert(id, 'A note.', { metadata: { team, year } })
  await client.write([note('a', 'hr', 2019), note('b', 'it', 2019), note('c', 'it', 2024)])
  for (const [filter, reason] of [
    [{ taem: { $ne: 'hr' } }, '"taem"'],
    [{ taem: { $nin: ['hr'] }, year: { $lt: 2020 } }, '"taem"'],
    [{ $not: { 'owner.team': 'hr' } }, '"owner.team"'],
    [{ $or: [{ year: 1 }, { taem: { $exists: false } }] }, '"taem"'],
    [{ team: { $ne: 'HR' } }, 'spares no document, and 3 would be'],
  ])
    await expect(client.deleteByFilter(filter)).rejects.toThrow(reason)
  expect((await client.deleteByFilter({ taem: 'hr' })).deleted).toBe(0)
  expect((await client.deleteByFilter({ team: { $ne: 'it' } })).deleted).toBe(1)
  expect(await idsOf(client)).toEqual(['b', 'c'])
  expect(
    (await client.deleteByFilter({ kept: { $ne: true }, year: 2019 }, { allowMassDelete: true })).deleted,
  ).toBe(1)
  expect((await client.deleteByFilter({ team: 'it' })).deleted).toBe(1)
})

it('applies a write whose chunking thread failed, once a thread works again', async () => {
  await stack.ingest.stop()
  await Resources.acquire(async (resources) => {
    resources.defer(() => stack.ingest.restart())
    const root = resources.keep(temporaryFolder(), async (path) => rmSync(path, { recursive: true }))
    const [folder, away] = [join(root, 'model'), join(root, 'away')]
    const prepared = await prepareModel(DEFAULT_EMBEDDER)
    cpSync(prepared.folder, folder, { recursive: true })
    const models = await openIngestModels({ standard: { ...prepared, folder }, threads: 1 }, resources)
    const auth = { jwks: publicKeySet(await ensureSigningKeys(stack.data)) }
    const causes = []
    const ingest = await startIngest({
      settings: ingestSettingsSchema.parse({ regions: ['eu'], auth }),
      nats: stack.natsAccess,
      models,
      address: { host: '127.0.0.1', port: 0 },
      log: { debug() {}, info() {}, error() {}, warn: ({ cause }) => causes.push(cause) },
    })
    resources.defer(() => ingest.stop())

    // The thread for a long document starts now, and finds no tokenizer.
    renameSync(folder, away)
    const client = new NearsideClient({ ingestUrl: ingest.url, token: await stack.token('threads') })
    const writing = client.write([upsert('long', 'The same words again. '.repeat(7000))])
    await Promise.race([writing, eventually(() => expect(causes.join()).toContain('chunking thread'))])
    renameSync(away, folder)
    expect(statuses(await writing)).toEqual(['applied'])
    expect(causes.join()).toContain('chunking thread')
    await resources.release()
  })
})

it('refuses a document of nothing but headings, and takes the rest of its batch', async () => {
  const acme = await stack.tenant('headings')
  const { results } = await acme.write(
    upsert('a', '# a\n'.repeat(60_001), { format: 'markdown' }),
    upsert('b', 'A note.'),
  )
  expect(results).toMatchObject([{ error: { code: 'too_large' } }, { status: 'applied' }])
})
