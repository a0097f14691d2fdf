import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { newSigningKey, signToken } from '../../ops/keys/signing-keys.ts'
import { changesSubject } from '../../shared/wire/subjects.ts'
import { call, startTestStack, type TestStack } from '../harness/stack.ts'
import {
  asNatsUser,
  eventually,
  filesHolding,
  MODES,
  publish,
  statuses,
  storedText,
  upsert,
} from './support.ts'

let stack: TestStack
beforeAll(async () => {
  stack = await startTestStack()
})
afterAll(() => stack?.close())

describe('tenants and regions', () => {
  it('never show in each other', async () => {
    const [elm, oak] = [await stack.tenant('elm'), await stack.tenant('oak')]
    for (const [tenant, name] of [
      [elm, 'elm'],
      [oak, 'oak'],
    ] as const) {
      await tenant.write(
        ...['eu', 'apac'].map((region) =>
          upsert(`${name}-${region}`, 'The shop closes at four.', { regions: [region] }),
        ),
      )
    }
    for (const mode of MODES) {
      for (const region of ['eu', 'apac']) {
        expect(await elm.find('shop', { mode }, region)).toEqual([`elm-${region}`])
        expect(await oak.find('shop', { mode }, region)).toEqual([`oak-${region}`])
      }
    }
    expect((await elm.search({ query: 'shop', tenantId: 'oak' })).status).toBe(403)
  })

  it("keep a limited document, even its id, out of another region's streams and disks", async () => {
    const acme = await stack.tenant('resident')
    await acme.write(upsert('quokka-id', 'The quokka file.', { regions: ['eu'] }))
    await acme.write(upsert('quokka-id', 'The quokka file, revised.'))
    expect([await acme.find('quokka', {}, 'eu'), await acme.find('quokka', {}, 'apac')]).toEqual([
      ['quokka-id'],
      [],
    ])
    expect(await storedText(stack, 'ingest-eu')).toContain('quokka')
    expect(await storedText(stack, 'ingest-apac')).not.toContain('quokka')
    expect(filesHolding(stack.data.path('edges', 'eu'), 'quokka')).not.toEqual([])
    expect(filesHolding(stack.data.path('edges', 'apac'), 'quokka')).toEqual([])
  })

  it('lose a document that moves away', async () => {
    const acme = await stack.tenant('moving')
    for (const [regions, expected] of [
      [undefined, [1, 1]],
      [['eu'], [1, 0]],
      [['apac'], [0, 1]],
    ]) {
      await acme.write(upsert('a', 'On the move.', { regions }))
      expect([
        (await acme.find('move', {}, 'eu')).length,
        (await acme.find('move', {}, 'apac')).length,
      ]).toEqual(expected)
    }
  })

  it('send a confined tenant to its own region', async () => {
    const acme = await stack.tenant('confined')
    await acme.write(upsert('early', 'Written before the limit.'))
    expect(await acme.find('written', {}, 'apac')).toEqual(['early'])
    await acme.admin('PUT', { regions: ['eu'] })
    const written = await acme.write(
      upsert('late', 'Written under the limit.'),
      upsert('b', 'x', { regions: ['apac'] }),
    )
    expect(statuses(written)).toEqual(['applied', 'rejected'])
    const { status, body } = await acme.search({ query: 'written' }, 'apac')
    expect([status, body.code, body.regions]).toEqual([421, 'wrong_region', ['eu']])
    await acme.admin('PUT', { regions: null })
    expect(await acme.find('written', {}, 'apac')).toEqual(['early'])
  })

  it('take the previous generation along, so that a rollback neither leaks nor loses', async () => {
    const acme = await stack.tenant('rolled')
    await acme.write(upsert('a', 'The wombat file.'))
    await stack.cli('tenant', 'set', 'rolled', '--shards', '2')
    await acme.admin('PUT', { regions: ['eu'] })
    await acme.write(upsert('b', 'Another wombat.'))
    expect(await storedText(stack, 'ingest-apac')).not.toContain('wombat')
    await acme.admin('PUT', { regions: null })
    await eventually(async () => expect((await stack.cli('tenant', 'rollback', 'rolled')).code).toBe(0))
    await acme.write()
    expect((await acme.admin('GET')).body.shardCount).toBe(1)
    expect([(await acme.find('wombat')).sort(), await acme.find('wombat', {}, 'apac')]).toEqual([
      ['a', 'b'],
      ['a'],
    ])
  })

  it("are held apart by the broker, whatever an edge's credentials are used for", async () => {
    await (await stack.tenant('broker')).write(upsert('a', 'A note.'))
    await asNatsUser(stack, 'edge-apac', async (jetstream) => {
      expect(await jetstream.last('NEARSIDE_LOG_apac', '>')).not.toBeNull()
      const attempts = [
        () => jetstream.last('NEARSIDE_LOG_eu', '>'),
        () => jetstream.last('NEARSIDE_BODIES', '>'),
        () =>
          jetstream.manager.consumers.add('NEARSIDE_SNAPSHOTS_eu', {
            name: 'c',
            filter_subject: 'nearside.>',
          }),
        () => jetstream.client.publish(changesSubject('broker'), '{}'),
        () => jetstream.client.publish('nearside.log.apac.broker.g.0', '{}'),
        () => jetstream.manager.streams.purge('NEARSIDE_LOG_apac'),
      ]
      for (const attempt of attempts) await expect(attempt()).rejects.toThrow(/permissions violation/i)
    })
    await expect(publish(stack, 'nearside.requests.broker', { deleteTenant: true })).rejects.toThrow(
      /permissions violation/i,
    )
  })
})

describe('a token', () => {
  it('is refused when missing, expired, forged or of the wrong scope', async () => {
    const claims = { tenant: 'elm', scopes: ['query', 'write'], ttlSeconds: 60 }
    const own = await stack.token('elm')
    const { kid } = JSON.parse(Buffer.from(own.split('.')[0], 'base64url').toString())
    const forged = await signToken({ ...(await newSigningKey()), kid }, claims)
    const expired = await stack.token('elm', claims.scopes, { ttlSeconds: -3600 })
    const search = (token) =>
      call(`${stack.addresses.edges.eu}/v1/search`, token, { query: 'shop', budgetMs: 60_000 })
    const write = (token) => call(`${stack.addresses.ingest}/v1/changes`, token, { changes: [] })
    for (const send of [search, write]) {
      const replies = await Promise.all([own, null, expired, forged].map(send))
      expect(replies.map(({ status }) => status)).toEqual([200, 401, 401, 401])
    }
    expect((await search(await stack.token('elm', ['write']))).status).toBe(403)
    expect((await write(await stack.token('elm', ['query']))).status).toBe(403)
    expect((await write(await stack.token('elm', ['write'], { filter: { shelf: 'x' } }))).status).toBe(403)
    expect((await call(`${stack.addresses.ingest}/v1/status`, own)).status).toBe(403)
  })

  it("for a write is refused if it is another tenant's, and times out if the write has not come", async () => {
    const [ash, yew] = [await stack.tenant('ash'), await stack.tenant('yew')]
    const { writeToken } = await ash.write(upsert('a', 'A note.'))
    expect((await yew.search({ query: 'note', writeToken })).body.code).toBe('invalid_write_token')
    const future = writeToken.split('.').with(2, 'zzzzzzzzz').join('.')
    const { status, body, headers } = await ash.search({ query: 'note', writeToken: future, budgetMs: 300 })
    expect([status, body.code, headers.has('retry-after')]).toEqual([503, 'not_caught_up', true])
  })
})
