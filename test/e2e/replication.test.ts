import { rmSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest'
import { listSnapshots } from '../../shared/replication/snapshot.ts'
import { regionStreams, shardSubject, snapshotPartsSubject } from '../../shared/wire/subjects.ts'
import { call, startTestStack, type TestStack } from '../harness/stack.ts'
import { asNatsUser, edgeRows, eventually, remove, storedText, upsert } from './support.ts'

const STREAMS = regionStreams('eu')
const SWEEP_EVERY_MS = 1000
const HASTY = { snapshotEveryMs: 300, upkeepEveryMs: 200 }

let stack: TestStack
beforeAll(async () => {
  stack = await startTestStack({
    regions: ['eu'],
    logLevel: 'silent',
    ingest: HASTY,
    replica: { sweepEveryMs: SWEEP_EVERY_MS, idleAfterMs: 1500 },
  })
})
afterAll(() => stack?.close())

const notes = (...numbers: number[]) => numbers.map((number) => upsert(`n${number}`, `Note ${number}.`))
const ids = (...numbers: number[]) => numbers.map((number) => `n${number}`)
const allOf = async (tenant, request = {}) => (await tenant.find('note', { topK: 100, ...request })).sort()
const inRegion = (work) => asNatsUser(stack, 'ingest-eu', work)

async function shardOf(tenant, name: string) {
  return { region: 'eu', tenant: name, generation: (await tenant.admin('GET')).body.generation, shard: 0 }
}

/** Until two snapshots hold everything, and the log is down to its last entry. */
function untilTrimmed(address) {
  return inRegion((jetstream) =>
    eventually(async () =>
      expect(await jetstream.all(STREAMS.log, shardSubject('log', address))).toHaveLength(1),
    ),
  )
}

async function loseCore() {
  await stack.ingest.stop()
  await stack.nats.stop()
  rmSync(stack.data.path('nats'), { recursive: true })
  await stack.nats.restart()
  await stack.ingest.restart()
}

describe('a replica', () => {
  it('goes on after the broker is killed', async () => {
    const acme = await stack.tenant('restart')
    await acme.write(...notes(1, 2, 3, 4))
    expect(await allOf(acme)).toEqual(ids(1, 2, 3, 4))
    await stack.nats.current.stop('SIGKILL')
    await stack.nats.restart()
    await acme.write(...notes(5, 6, 7, 8))
    expect(await allOf(acme)).toEqual(ids(1, 2, 3, 4, 5, 6, 7, 8))
  })

  it('serves, marked stale, while the broker is down, also after its own restart', async () => {
    const acme = await stack.tenant('outage')
    await acme.write(...notes(1, 2))
    await allOf(acme)
    await stack.nats.stop()
    for (const _ of ['before', 'after']) {
      await eventually(async () => {
        const { candidates, metrics } = (await acme.search({ query: 'note' })).body
        expect(candidates).toHaveLength(2)
        expect(metrics.degraded).toContainEqual(expect.objectContaining({ reason: 'stale' }))
      })
      expect((await acme.search({ query: 'note', maxStalenessMs: 0, budgetMs: 500 })).body.code).toBe(
        'not_caught_up',
      )
      expect((await acme.answer({ query: 'Note 2' })).body.sources[0].documentId).toBe('n2')
      await stack.restartEdge('eu')
    }
    await stack.nats.restart()
    await eventually(async () =>
      expect((await acme.search({ query: 'note', maxStalenessMs: 0 })).body.metrics.degraded).toEqual([]),
    )
  })

  it('reloads when trimming has overtaken it, and a new one starts from the snapshot', async () => {
    const acme = await stack.tenant('overtaken')
    await acme.write(...notes(1, 2))
    await allOf(acme)
    await stack.edges.eu.stop()
    for (const change of [...notes(3), remove('n1'), ...notes(4)]) await acme.write(change)
    await untilTrimmed(await shardOf(acme, 'overtaken'))
    await stack.restartEdge('eu')
    expect(await allOf(acme)).toEqual(ids(2, 3, 4))

    await stack.edges.eu.stop()
    rmSync(stack.data.path('edges', 'eu'), { recursive: true })
    await stack.restartEdge('eu')
    expect(await allOf(acme, { writeToken: undefined })).toEqual(ids(2, 3, 4))
  })

  it.each(['cut', 'altered'])(
    'refuses a snapshot that is %s, and serves what it has until there is a whole one',
    async (damage) => {
      const acme = await stack.tenant(damage)
      await acme.write(...notes(1, 2))
      await allOf(acme)
      await stack.edges.eu.stop()
      await acme.write(remove('n1'), ...notes(3))
      const address = await shardOf(acme, damage)
      await untilTrimmed(address)
      await stack.ingest.stop()
      await inRegion(async (jetstream) => {
        for (const { manifest } of await listSnapshots(jetstream, address)) {
          const subject = snapshotPartsSubject(address, manifest.id)
          const { seq, data } = await jetstream.last(STREAMS.snapshots, subject)
          await jetstream.manager.streams.deleteMessage(STREAMS.snapshots, seq)
          if (damage === 'altered') await jetstream.client.publish(subject, data.with(-5, data.at(-5) ^ 1))
        }
      })
      await stack.restartEdge('eu')
      expect((await acme.search({ query: 'note', budgetMs: 1500 })).body.code).toBe('not_caught_up')
      expect(await allOf(acme, { writeToken: undefined })).toEqual(ids(1, 2))

      await stack.ingest.restart()
      await eventually(async () => expect(await allOf(acme, { budgetMs: 1000 })).toEqual(ids(2, 3)))
    },
  )

  it("is rebuilt from the core when its region's streams are deleted", async () => {
    const acme = await stack.tenant('recreated')
    await acme.write(...notes(1, 2))
    await allOf(acme)
    await inRegion((jetstream) =>
      Promise.all(Object.values(STREAMS).map((stream) => jetstream.manager.streams.delete(stream))),
    )
    expect(await allOf(acme)).toEqual(ids(1, 2))
    await acme.write(remove('n1'), ...notes(3))
    expect(await allOf(acme)).toEqual(ids(2, 3))
  })

  it('closes its socket when idle, and catches up when it is asked again', async () => {
    const acme = await stack.tenant('idle')
    const followers = async () => (await acme.admin('GET')).body.shards[0].replicas
    await acme.write(...notes(1))
    await eventually(async () => expect([await allOf(acme), await followers()]).toEqual([ids(1), 1]))
    await eventually(async () => expect(await followers()).toBe(0))
    await acme.write(...notes(2))
    expect(await allOf(acme)).toEqual(ids(1, 2))
  })
})

describe('deleted text', () => {
  it('leaves every stream and table, even of a shard that nobody searches', async () => {
    const acme = await stack.tenant('erasure')
    await acme.write(upsert('secret', 'The xylophone password.'), ...notes(1))
    await allOf(acme)
    await untilTrimmed(await shardOf(acme, 'erasure'))
    async function holders() {
      await setTimeout(3 * SWEEP_EVERY_MS)
      await stack.edges.eu.stop()
      const stores = {
        core: await storedText(stack, 'ingest'),
        region: await storedText(stack, 'ingest-eu'),
        edge: await edgeRows(stack.data.path('edges', 'eu')),
      }
      await stack.restartEdge('eu')
      // Its stem too, which is what the keyword index keeps.
      return Object.keys(stores).filter((name) => stores[name].includes('xylophon'))
    }
    expect(await holders()).toEqual(['core', 'region', 'edge'])
    await acme.write(remove('secret'))
    await vi.waitFor(async () => expect(await holders()).toEqual([]), { timeout: 100_000, interval: 100 })
  })
})

describe('a new generation', () => {
  it('spreads a tenant over more shards, with no search or write lost on the way', async () => {
    const acme = await stack.tenant('sharded')
    const numbers = Array.from({ length: 30 }, (_, at) => at)
    await acme.write(...notes(...numbers))
    const scores = async () =>
      (await acme.search({ query: 'Note 7.', mode: 'vector', topK: 5 })).body.candidates.map(({ id }) => id)
    const before = await scores()
    await acme.admin('PUT', { shards: 3 })
    for (let extra = 30; extra < 36; extra += 1) {
      await acme.write(upsert(`n${extra}`, `Note: an unrelated matter ${extra}.`))
      expect(await allOf(acme)).toHaveLength(extra + 1)
    }
    await eventually(async () =>
      expect((await acme.admin('GET')).body).toMatchObject({ shardCount: 3, building: null }),
    )
    const { shards } = (await acme.admin('GET')).body
    expect([
      shards.every(({ chunks }) => chunks > 0),
      shards.reduce((sum, { chunks }) => sum + chunks, 0),
    ]).toEqual([true, 36])
    await acme.write(remove('n35'))
    expect(await allOf(acme)).toHaveLength(35)
    expect(await scores()).toEqual(before)
  })

  it('changes the model by one command', async () => {
    const acme = await stack.tenant('remodelled')
    await acme.write(
      upsert('kettle', 'Descale it with citric acid.'),
      upsert('fern', 'Keep it in the shade.'),
    )
    const best = async () =>
      (await acme.search({ query: 'removing limescale', mode: 'vector' })).body.candidates[0]
    const before = await best()
    expect(
      (await stack.cli('tenant', 'set', 'remodelled', '--model', 'intfloat/e5-small-v2')).stdout,
    ).toContain('e5-small-v2')
    await acme.write(...notes(1))
    const after = await best()
    expect([before.documentId, after.documentId]).toEqual(['kettle', 'kettle'])
    // e5's cosines all lie near 0.8, so this shows that both sides were embedded anew.
    expect([before.score < 0.6, after.score > 0.75]).toEqual([true, true])
  })
})

describe('a lost core', () => {
  it('wipes no replica, and comes back whole from a backup', async () => {
    const acme = await stack.tenant('restored')
    const many = Array.from({ length: 120 }, (_, at) => upsert(`bulk${at}`, 'Filler.'))
    await acme.admin('PUT', { shards: 2, regions: ['eu'] })
    await acme.write(
      ...many,
      upsert('n1', 'Note 1.', { version: '9007199254740993', metadata: { bay: 4 } }),
      remove('n2', 5),
    )
    expect(await allOf(acme, { mode: 'keyword' })).toEqual(ids(1))
    const backup = stack.data.path('backup.jsonl.gz')
    expect((await stack.cli('export', backup, '--tenant', 'restored')).stdout).toContain(
      '121 documents and 1 delete',
    )
    const lines = async () => (await stack.cli('export', '--tenant', 'restored')).stdout.split('\n').sort()
    const before = await lines()

    await loseCore()
    await stack.restartEdge('eu')
    expect(await allOf(acme, { mode: 'keyword', writeToken: undefined })).toEqual(ids(1))
    await acme.write(upsert('n9', 'Note 9.'))
    expect((await acme.search({ query: 'note', budgetMs: 2000 })).body.code).toBe('not_caught_up')
    expect(await allOf(acme, { mode: 'keyword', writeToken: undefined })).toEqual(ids(1))

    expect(await stack.cli('import', backup)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('122 applied'),
    })
    expect(await allOf(acme, { mode: 'keyword' })).toEqual(ids(1, 9))
    expect((await lines()).filter((line) => !/n9|"end"/.test(line))).toEqual(
      before.filter((line) => !/"end"/.test(line)),
    )
    expect((await acme.write(upsert('n2', 'Too old.', { version: 4 }))).results[0].status).toBe('stale')
    expect((await call(`${stack.addresses.ingest}/readyz`, null)).status).toBe(200)
  })
})
