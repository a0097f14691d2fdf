import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { Table } from '../../ingest/stores/table.ts'
import { Tenants } from '../../ingest/stores/tenants.ts'
import { DEFAULT_EMBEDDER } from '../../node/models/prepare.ts'
import { changesSubject, descriptorSubject, regionStreams } from '../../shared/wire/subjects.ts'
import { call, startTestStack, type TestStack } from '../harness/stack.ts'
import { asNatsUser, eventually, MODES, publish, remove, statuses, storedText, upsert } from './support.ts'

let stack: TestStack
beforeAll(async () => {
  stack = await startTestStack({ ingest: { shardChunksMax: 400, tenantsAtOnceMax: 2 } })
})
afterAll(() => stack?.close())

describe('a write', () => {
  it('is searchable at every edge with its token, with the fields that it was given', async () => {
    const acme = await stack.tenant('fields')
    const fields = {
      title: 'Kettles',
      url: 'https://example.com/k',
      format: 'markdown',
      metadata: { shelf: 'x' },
      version: 7,
    }
    await acme.write(
      upsert('guide', '# Care\n\nDescale with citric acid.', fields),
      upsert('other', 'Ferns like shade.'),
    )
    for (const region of ['eu', 'apac']) {
      const { body } = await acme.search({ query: 'remove limescale from a kettle' }, region)
      expect(body.candidates[0]).toMatchObject({
        id: 'guide#0',
        documentId: 'guide',
        version: 7,
        title: 'Kettles',
        url: 'https://example.com/k#care',
        headings: ['Care'],
        text: 'Descale with citric acid.',
        metadata: { shelf: 'x' },
      })
      expect(body.metrics).toMatchObject({ region, degraded: [], stalenessMs: expect.any(Number) })
    }
  })

  it('leaves nothing of a longer version, in any mode or cache', async () => {
    const acme = await stack.tenant('shorter')
    const sections = ['toast', 'tea', 'eggs', 'marmalade'].map(
      (food) => `# On ${food}\n\nWe serve ${food} daily.`,
    )
    await acme.write(upsert('menu', sections.join('\n\n'), { format: 'markdown' }))
    const texts = async (mode: string) =>
      (await acme.search({ query: 'marmalade', mode })).body.candidates.map(({ text }) => text)
    for (const mode of MODES) expect((await texts(mode))[0]).toContain('marmalade')
    await acme.write(upsert('menu', 'Closed for the winter.'))
    for (const mode of MODES) expect((await texts(mode)).join()).not.toContain('marmalade')
  })

  it('is ordered by version, across deletes', async () => {
    const acme = await stack.tenant('late')
    const version = (number: number, text = `version ${number}`) => upsert('a', text, { version: number })
    expect(statuses(await acme.write(version(2), version(1), version(2)))).toEqual([
      'applied',
      'stale',
      'unchanged',
    ])
    expect((await acme.write(version(2, 'other'))).results[0].error.code).toBe('version_conflict')
    expect((await acme.search({ query: 'version' })).body.candidates).toMatchObject([{ text: 'version 2' }])
    expect(statuses(await acme.write(remove('a', 3), version(2)))).toEqual(['applied', 'stale'])
    expect(await acme.find('version')).toEqual([])
  })

  it('does not stop the rest of its batch when it is bad, and is listed with its reason', async () => {
    const acme = await stack.tenant('mixed')
    const bad = [
      upsert('typo', 'x', { region: ['eu'] }),
      upsert('mars', 'x', { regions: ['mars'] }),
      upsert('none', 'x', { regions: [] }),
      7,
    ]
    const { results } = await acme.write(...bad, upsert('good', 'A good note.'))
    expect(results.map(({ status, error }) => error?.code ?? status)).toEqual([
      'invalid_request',
      'unknown_region',
      'invalid_request',
      'invalid_request',
      'applied',
    ])
    expect(results[0].error.detail).toContain('"region"')
    expect(await acme.find('note')).toEqual(['good'])
    expect((await stack.cli('status', '--tenant', 'mixed')).stdout).toMatch(/"mars"\s+unknown_region/)
  })

  it('may say null for what it leaves out, unless that could leak', async () => {
    const acme = await stack.tenant('nulls')
    const blank = { title: null, metadata: null, version: null }
    const changes = [
      upsert('a', 'A note.', blank),
      upsert('b', 'A note.', { regions: null }),
      remove('c', -1),
    ]
    expect(statuses(await acme.write(...changes))).toEqual(['applied', 'rejected', 'applied'])
    expect(await acme.find('note', { topK: null })).toEqual(['a'])
    expect((await acme.search({ query: 'note', filter: null })).status).toBe(400)
  })

  it('takes any Unicode in ids and tenants', async () => {
    const ids = ['a.b/*>', 'nul\0', '茶 🍵', '%41', 'A', '#?&', 'x'.repeat(512)]
    const [odd, twin] = [await stack.tenant('a.b *>é'), await stack.tenant('a%2Eb *>é')]
    await odd.write(...ids.map((id) => upsert(id, 'A note on tea.')))
    expect((await odd.find('tea')).sort()).toEqual(ids.toSorted())
    expect(await twin.find('tea')).toEqual([])
    for (const id of ids)
      expect((await odd.send('GET', `/v1/documents/${encodeURIComponent(id)}`)).body.id).toBe(id)
  })

  it('embeds no text twice', async () => {
    const embedded = async () =>
      Number(
        (await call(`${stack.addresses.ingest}/metrics`, null)).body.match(/vector="embedded"\} (\d+)/)[1],
      )
    const acme = await stack.tenant('reuse')
    const page = (last: string) => `# One\n\nFirst part.\n\n# Two\n\n${last}`
    await acme.write(upsert('a', page('Second part.'), { format: 'markdown' }))
    const before = await embedded()
    await stack.ingest.restart()
    await acme.write(upsert('renamed', page('Second part.'), { format: 'markdown' }))
    await acme.write(upsert('a', page('Another ending.'), { format: 'markdown', metadata: { draft: true } }))
    expect([before > 1, await embedded()]).toEqual([true, 1])
  })

  it('appears whole, however many log entries it takes', async () => {
    const acme = await stack.tenant('atomic')
    const book = (edition: string) =>
      upsert('book', Array.from({ length: 150 }, (_, at) => `# ${at % 3}\n\nLeaf ${edition}.`).join('\n\n'), {
        format: 'markdown',
      })
    await acme.write(book('first'))
    const editions = async () => {
      const { candidates } = (
        await acme.search({ query: 'leaf', mode: 'keyword', topK: 100, maxPerDocument: 100 })
      ).body
      return [candidates.length, ...new Set(candidates.map(({ text }) => text))].join(' ')
    }
    const seen = new Set([await editions()])
    const writing = acme.write(book('second'))
    while (!seen.has('100 Leaf second.') && seen.size < 3) seen.add(await editions())
    await writing
    expect([...seen]).toEqual(['100 Leaf first.', '100 Leaf second.'])
  })

  it('is refused with the remedy when its shard is full, and a larger tenant then takes it', async () => {
    const acme = await stack.tenant('full')
    const notes = Array.from({ length: 401 }, (_, at) => upsert(`n${at}`, 'The same note.'))
    const { results } = await acme.write(...notes)
    expect(results.filter(({ status }) => status === 'applied')).toHaveLength(400)
    expect(results[400].error).toMatchObject({
      code: 'tenant_full',
      detail: expect.stringContaining('--shards 2'),
    })
    expect((await stack.cli('tenant', 'set', 'full', '--shards', '2')).stdout).toContain('2 shards')
    expect(statuses(await acme.write(notes[400]))).toEqual(['applied'])
  })

  it("is refused when its metadata would not fit an edge's memory, until room is made", async () => {
    const acme = await stack.tenant('wide')
    const wide = (at) => {
      const keys = Array.from({ length: 1480 }, (_, key) => [(at * 1480 + key + 36 ** 5).toString(36), 1])
      return upsert(`w${at}`, 'The same note.', { metadata: Object.fromEntries(keys) })
    }
    const all = Array.from({ length: 40 }, (_, at) => wide(at))
    const { results } = await acme.write(...all)
    const held = results.findIndex(({ status }) => status !== 'applied')
    expect(held).toBeGreaterThan(10)
    expect(results[held].error).toMatchObject({
      code: 'tenant_full',
      detail: expect.stringContaining('metadata'),
    })

    await stack.ingest.restart()
    expect(statuses(await acme.write(all[held]))).toEqual(['rejected'])
    const rewritten = { ...all[0], text: 'Another note.' }
    const changes = [rewritten, remove('w1'), remove('w2'), all[held], all[1], all[2]]
    expect(statuses(await acme.write(...changes))).toEqual([...Array(5).fill('applied'), 'rejected'])
  })

  it('comes over NATS too, where a bad message blocks nothing', async () => {
    const acme = await stack.tenant('bus.1')
    await publish(
      stack,
      changesSubject('bus.1'),
      upsert('a', 'Sent by a pipeline.'),
      '{not json',
      upsert('b', 'Also sent.'),
      remove('a'),
    )
    await publish(stack, 'nearside.changes.%zz', upsert('c', 'For nobody.'))
    await eventually(async () => expect(await acme.find('sent', {}, 'apac')).toEqual(['b']))
    await eventually(async () => {
      const { rejected } = JSON.parse((await stack.cli('status', '--json')).stdout)
      expect(rejected).toContainEqual(
        expect.objectContaining({ tenant: 'bus.1', code: 'invalid_json', payload: '{not json' }),
      )
      expect(rejected).toContainEqual(
        expect.objectContaining({ tenant: null, detail: expect.stringContaining('%zz') }),
      )
    })
  })

  it('gets its turn while every worker is kept busy by other tenants', async () => {
    const names = ['busy-1', 'busy-2', 'late']
    const [first, second, late] = await Promise.all(names.map((name) => stack.tenant(name)))
    await Promise.all([first.write(), second.write()])
    let waiting = true
    const keepBusy = async (tenant) => {
      for (let version = 1; waiting; version += 1)
        expect(statuses(await tenant.write(remove('a', version)))).toEqual(['applied'])
    }
    const busy = Promise.all([first, second].map(keepBusy))
    const written = await late.write(upsert('a', 'At last.'))
    waiting = false
    await busy
    expect(statuses(written)).toEqual(['applied'])
  })

  it('does not hold up a change of model, or a delete, when its own model is gone', async () => {
    const names = ['remodelled', 'dropped']
    const [remodelled, dropped] = await Promise.all(names.map((name) => stack.tenant(name)))
    await Promise.all([remodelled.write(), dropped.write()])
    await stack.ingest.stop()
    await asNatsUser(stack, 'ingest', async (jetstream) => {
      const tenants = new Tenants(jetstream)
      for (const name of names) {
        const { value, revision } = await tenants.get(name)
        value.generation.model.fingerprint = 'f'.repeat(64)
        await tenants.put(value, revision)
        await publish(stack, changesSubject(name), upsert('a', 'Waiting for a model.'))
      }
    })
    await stack.ingest.restart()
    expect((await remodelled.admin('PUT', { model: DEFAULT_EMBEDDER })).status).toBe(200)
    expect((await dropped.admin('DELETE')).status).toBe(200)
    expect([await remodelled.find('waiting'), await dropped.find('waiting')]).toEqual([['a'], []])
  })

  it("takes no tenant's waiting changes with it when it is published to a wildcard", async () => {
    await stack.ingest.stop()
    await publish(stack, 'nearside.changes.*', 'to a star')
    await publish(stack, 'nearside.changes.>', 'to an arrow')
    await publish(stack, changesSubject('bystander'), upsert('a', 'Waiting its turn.'))
    await stack.ingest.restart()
    const admin = await stack.token('any', ['admin'])
    await eventually(async () => {
      const { rejected } = (await call(`${stack.addresses.ingest}/v1/status`, admin)).body
      const wild = rejected.filter(({ detail }) => /^"[*>]"/.test(detail)).map(({ payload }) => payload)
      expect(wild.sort()).toEqual(['to a star', 'to an arrow'])
    })
    const bystander = await stack.tenant('bystander')
    await bystander.write()
    expect(await bystander.find('waiting')).toEqual(['a'])
  })
})

describe('documents', () => {
  it('are put, read, listed by the page, and deleted by id or filter', async () => {
    const acme = await stack.tenant('crud')
    await acme.write(...[1, 2, 3, 4].map((bay) => upsert(`d${bay}`, `Crate ${bay}.`, { metadata: { bay } })))
    await acme.send('PUT', '/v1/documents/docs/a.md', { text: 'Crate five.', version: 5 })
    const stored = (await acme.send('GET', '/v1/documents/docs%2Fa.md')).body
    expect(stored).toMatchObject({
      id: 'docs/a.md',
      text: 'Crate five.',
      version: 5,
      regions: ['apac', 'eu'],
    })
    expect((await acme.send('PUT', '/v1/documents/docs/a.md', stored)).body.status).toBe('unchanged')

    const first = (await acme.send('GET', '/v1/documents?limit=3')).body
    const rest = (await acme.send('GET', `/v1/documents?limit=3&cursor=${first.cursor}`)).body
    expect([first.documents.length, rest.documents.length, rest.cursor]).toEqual([3, 2, null])

    expect(
      (await acme.send('POST', '/v1/documents/delete', { filter: { bay: { $gt: 2 } } })).body.deleted,
    ).toBe(2)
    for (const filter of [{}, { $and: [{}] }, { $or: [{ bay: 9 }, {}] }, { bay: { $nin: [] } }])
      expect((await acme.send('POST', '/v1/documents/delete', { filter })).body.code).toBe('invalid_filter')
    await acme.send('DELETE', '/v1/documents/d1')
    expect((await acme.find('crate')).sort()).toEqual(['d2', 'docs/a.md'])
    expect((await acme.send('GET', '/v1/documents/d1')).status).toBe(404)
  })

  it('name the methods that a route takes, when given another', async () => {
    const { send } = await stack.tenant('methods')
    const { status, headers, body } = await send('GET', '/v1/changes')
    expect([status, headers.get('allow'), body.code]).toEqual([405, 'POST', 'method_not_allowed'])
    expect((await send('POST', '/v1/documents/a/b', {})).headers.get('allow')).toContain('PUT')
    expect((await send('GET', '/v1/nothing')).status).toBe(404)
  })

  it("are not shown to a name's next owner by an edge that missed the delete", async () => {
    const acme = await stack.tenant('handed-on')
    await acme.write(upsert('old', 'The first owner.'))
    expect(await acme.find('owner', {}, 'apac')).toEqual(['old'])
    await stack.edges.apac.stop()
    await acme.admin('DELETE')
    await acme.write()
    // With a model that the edge lacks, it would never switch of its own accord.
    await asNatsUser(stack, 'ingest-apac', async (jetstream) => {
      const table = new Table(jetstream, regionStreams('apac').tenants)
      const { value, revision } = await table.get(descriptorSubject('apac', 'handed-on'))
      value.generation.model.fingerprint = 'f'.repeat(64)
      await table.put(descriptorSubject('apac', 'handed-on'), value, revision)
    })
    await stack.restartEdge('apac')
    const request = { mode: 'keyword', writeToken: undefined }
    await eventually(async () => expect(await acme.find('owner', request, 'apac')).toEqual([]))
  })

  it('go with their tenant, whose name can be used again', async () => {
    const acme = await stack.tenant('gone')
    await acme.write(upsert('a', 'The zanzibar plan.', { version: 9 }))
    expect(await acme.find('plan')).toEqual(['a'])
    await acme.admin('DELETE')
    expect(await acme.find('plan')).toEqual([])
    for (const user of ['ingest', 'ingest-eu'])
      await eventually(async () => expect(await storedText(stack, user)).not.toContain('zanzibar'))
    await acme.write(upsert('a', 'A new plan.', { version: 1 }))
    expect((await acme.search({ query: 'plan' })).body.candidates).toMatchObject([{ text: 'A new plan.' }])
  })
})
