// Real files are cut or overwritten, under real NATS and workerd.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { afterAll, expect, it } from 'vitest'
import { Miniflare } from '../../ops/site/miniflare.ts'
import { COMPATIBILITY_DATE } from '../../ops/workerd/edge-worker.ts'
import { decodeEntry, encodeEntry } from '../../shared/replication/log-entry.ts'
import { descriptorSubject, regionStreams, shardSubject } from '../../shared/wire/subjects.ts'
import { call, startTestStack } from '../harness/stack.ts'
import { asNatsUser, eventually, filesHolding, remove, upsert } from './support.ts'

const stack = await startTestStack({ regions: ['eu'], logLevel: 'silent' })
afterAll(() => stack.close())

const storage = stack.data.path('edges', 'eu')
const readiness = async () => (await call(`${stack.addresses.edges.eu}/readyz`, null)).status
const note = (number) => upsert(`n${number}`, `Note ${number}.`)

function filesIn(folder, pattern) {
  return readdirSync(folder, { recursive: true })
    .filter((name) => pattern.test(name.replaceAll('\\', '/')))
    .map((name) => join(folder, name))
}

function cut(path, share) {
  truncateSync(path, Math.floor(statSync(path).size * share))
}

async function served(tenant) {
  const { body } = await tenant.search({ query: 'note', mode: 'keyword', writeToken: undefined })
  const ids = body.candidates?.map(({ documentId }) => documentId).sort()
  return { ids: ids ?? body.code, marks: body.metrics?.degraded.map(({ reason }) => reason) }
}

it("keeps its copy, marked, when the end of the region's log is lost", async () => {
  const acme = await stack.tenant('cut-log')
  for (const change of [note(1), note(2), note(3), note(4), remove('n1')]) await acme.write(change)
  await acme.find('note')
  await stack.ingest.stop()
  await stack.nats.stop()
  const [block] = filesIn(stack.data.path('nats'), RegExp(`${regionStreams('eu').log}/msgs/.*blk$`))
  cut(block, 0.75)
  await stack.nats.restart()
  await stack.restartEdge('eu')
  expect(await served(acme)).toEqual({ ids: ['n2', 'n3', 'n4'], marks: ['stale'] })
  await stack.ingest.restart()
  await acme.admin('PUT', { shards: 2 })
  await eventually(async () => expect(await served(acme)).toEqual({ ids: ['n2', 'n3', 'n4'], marks: [] }))
})

it('follows a cut log again once that has all that the copy has', async () => {
  const acme = await stack.tenant('mended')
  for (const change of [note(1), note(2), remove('n1')]) await acme.write(change)
  await acme.find('note')
  const { generation } = (await acme.admin('GET')).body
  const subject = shardSubject('log', { region: 'eu', tenant: 'mended', generation, shard: 0 })
  await stack.ingest.stop()
  await asNatsUser(stack, 'ingest-eu', async (jetstream) => {
    const { log } = regionStreams('eu')
    const lost = []
    while (!lost[0]?.records.length) {
      const { seq, data } = await jetstream.last(log, subject)
      await jetstream.manager.streams.deleteMessage(log, seq)
      lost.unshift(await decodeEntry(data))
    }
    await stack.restartEdge('eu')
    expect(await served(acme)).toEqual({ ids: ['n2'], marks: ['stale'] })
    const { checksum: _, ...entry } = { ...lost[0], watermark: lost.at(-1).watermark }
    await jetstream.client.publish(subject, (await encodeEntry(entry)).bytes)
  })
  await eventually(async () => expect((await served(acme)).marks).toEqual([]))
  expect((await served(acme)).ids).toEqual(['n2'])
  await stack.ingest.restart()
})

it("takes no notice when a cut brings back a tenant's earlier descriptor", async () => {
  const acme = await stack.tenant('gone')
  await acme.write(note(1))
  await asNatsUser(stack, 'ingest-eu', async (jetstream) => {
    const earlier = await jetstream.last(regionStreams('eu').tenants, descriptorSubject('eu', 'gone'))
    await acme.admin('DELETE')
    expect(await acme.find('note')).toEqual([])
    await stack.ingest.stop()
    await jetstream.client.publish(earlier.subject, earlier.data)
  })
  await stack.restartEdge('eu')
  expect((await served(acme)).ids).toEqual([])
  await stack.ingest.restart()
})

it('loads again what was in SQLite files that were cut while it was down', async () => {
  const acme = await stack.tenant('cut-files')
  await acme.write(note(1), note(2))
  await acme.write(remove('n1'))
  for (const share of [0.5, 0.01, 0]) {
    await acme.find('note')
    await stack.edges.eu.stop()
    for (const path of filesIn(storage, /\.sqlite$/)) cut(path, share)
    await stack.restartEdge('eu')
    expect(await served(acme)).toEqual({ ids: ['n2'], marks: [] })
  }
})

const CLOSER = `
  import { DurableObject } from 'cloudflare:workers'
  export class ShardObject extends DurableObject {
    close() { this.ctx.abort() }
  }
  export default {
    async fetch(request, { SHARDS }) {
      await SHARDS.get(SHARDS.idFromString(await request.text())).close().catch(() => {})
      return new Response()
    },
  }`

/** A shard's file that the running edge has not opened. Closing it has moved the write-ahead log into it. */
async function closedShard(name) {
  const tenant = await stack.tenant(name)
  await tenant.write(upsert('n1', `A note of ${name}.`))
  await tenant.find('note')
  await stack.edges.eu.stop()
  const path = filesHolding(storage, `A note of ${name}.`)[0].replace(/-wal$/, '')
  const closer = new Miniflare({
    ...{
      name: 'nearside-edge',
      cf: false,
      compatibilityDate: COMPATIBILITY_DATE,
      modules: true,
      script: CLOSER,
    },
    durableObjects: { SHARDS: { className: 'ShardObject', useSQLite: true } },
    durableObjectsPersist: storage,
  })
  await closer.dispatchFetch('http://closer/', { method: 'POST', body: basename(path, '.sqlite') })
  await eventually(() => expect(filesHolding(storage, `A note of ${name}.`)).toEqual([path]))
  await closer.dispose()
  await stack.restartEdge('eu')
  return { tenant, path }
}

/** Spoils the page that holds `offset`, from its start or after the file's header. */
function overwrite(path, offset) {
  const start = offset - (offset % 4096)
  writeFileSync(path, readFileSync(path).fill(0xff, Math.max(start, 100), start + 4096))
}

it.each([
  ['cut', (path) => cut(path, 0.5)],
  ['overwritten at its start', (path) => overwrite(path, 100)],
  ['overwritten in its text', (path) => overwrite(path, readFileSync(path).indexOf('A note of'))],
])('loads again a shard whose file is %s while it runs', async (name, damage) => {
  const { tenant, path } = await closedShard(name)
  damage(path)
  expect([['n1'], 'unavailable']).toContainEqual((await served(tenant)).ids)
  await eventually(async () => expect(await served(tenant)).toEqual({ ids: ['n1'], marks: [] }))
  expect(await readiness()).toBe(200)
})

it('is not ready while a shard cannot start, and is once it can', async () => {
  const { tenant, path } = await closedShard('unreadable')
  rmSync(path)
  mkdirSync(path)
  expect([(await served(tenant)).ids, await readiness()]).toEqual(['unavailable', 503])
  rmSync(path, { recursive: true })
  expect([await readiness(), (await served(tenant)).ids]).toEqual([200, ['n1']])
})
