// Edges with settings of their own, on real workerd, beside one stack.
import { readdirSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, afterEach, expect, it } from 'vitest'
import { regionStreams } from '../../shared/wire/subjects.ts'
import { ROUTE_CACHE_MS } from '../../worker/replica/calls.ts'
import { startOwnEdge, untilReady, variablesOf } from '../harness/plain-edge.ts'
import { call, startTestStack } from '../harness/stack.ts'
import { asNatsUser, eventually, filesHolding, remove, upsert } from './support.ts'

const stack = await startTestStack({ regions: ['eu'], logLevel: 'silent' })
await stack.edges.eu.stop()
const usual = await variablesOf(stack, 'eu')
const { regions } = JSON.parse(usual.NEARSIDE_REPLICA)
const storageDir = stack.data.path('edges', 'own')
const HASTY = { idleAfterMs: 300, sweepEveryMs: 500 }

let edge: Awaited<ReturnType<typeof startOwnEdge>>
afterEach(async () => {
  await edge.stop()
  rmSync(storageDir, { recursive: true })
})
afterAll(() => stack.close())

async function deploy(replica) {
  await edge?.stop()
  edge = await startOwnEdge(stack.data, 'own', {
    ...usual,
    NEARSIDE_REPLICA: JSON.stringify({ regions, ...replica }),
  })
}

async function tenantWithNotes(name) {
  const tenant = await stack.tenant(name)
  await tenant.write(upsert('a', `A note of ${name}.`), upsert('b', 'Another note.'))
  async function search() {
    const request = { query: 'note', mode: 'keyword', cache: false }
    const { candidates, metrics } = (await call(`${edge.url}/v1/search`, tenant.token, request)).body
    return { ids: candidates.map(({ documentId }) => documentId).sort(), cold: metrics.cold }
  }
  return { ...tenant, search }
}

const holding = (text) => filesHolding(storageDir, text).length > 0
const followers = (stream) =>
  asNatsUser(stack, 'ingest-eu', async ({ manager }) => {
    const consumers = await manager.consumers.list(regionStreams('eu')[stream]).next()
    return consumers.filter(({ num_waiting }) => num_waiting > 0).length
  })

it('unloads a shard to make room and loads it again, but never a pinned one', async () => {
  const [elm, oak, pinned] = await Promise.all(['elm', 'oak', 'pinned'].map(tenantWithNotes))
  // The model alone is over this budget, so each shard that loads unloads every other that may be.
  await deploy({ memoryBytesMax: 8 * 2 ** 20, pinned: ['pinned'] })
  await untilReady(edge.url, 60_000)
  expect(await pinned.search()).toEqual({ ids: ['a', 'b'], cold: false })
  await elm.search()
  expect(await elm.search()).toEqual({ ids: ['a', 'b'], cold: false })
  await oak.search()
  await elm.write(remove('a'))
  expect(await elm.search()).toEqual({ ids: ['b'], cold: true })
  expect(await pinned.search()).toEqual({ ids: ['a', 'b'], cold: false })
})

it('hangs up when it is idle, and knows on waking what was deleted meanwhile', async () => {
  const [kept, deleted] = await Promise.all(['kept', 'deleted'].map(tenantWithNotes))
  await deploy({ idleAfterMs: ROUTE_CACHE_MS })
  await Promise.all([kept.search(), deleted.search()])
  await eventually(async () => expect([await followers('tenants'), await followers('log')]).toEqual([0, 0]))
  await kept.write(remove('a'))
  await deleted.admin('DELETE')
  expect([(await deleted.search()).ids, (await kept.search()).ids]).toEqual([[], ['b']])
})

it("erases a deleted tenant's copy though nobody asks, and one that its directory has forgotten", async () => {
  const [known, forgotten, kept] = await Promise.all(['known', 'forgotten', 'staying'].map(tenantWithNotes))
  await deploy(HASTY)
  await Promise.all([forgotten.search(), kept.search()])
  await edge.stop()
  const directories = readdirSync(storageDir).find((name) => name.includes('Directory'))
  rmSync(join(storageDir, directories), { recursive: true })
  await forgotten.admin('DELETE')
  await deploy(HASTY)
  await known.search()
  await known.admin('DELETE')
  const held = () => ['known', 'forgotten', 'staying'].filter((name) => holding(`A note of ${name}.`))
  await eventually(() => expect(held()).toEqual(['staying']))
})

it('erases the objects of a replica or a region that is dropped, pinned or not', async () => {
  const [acme] = await Promise.all(['acme', 'fixed'].map(tenantWithNotes))
  const pinned = ['fixed']
  await deploy({ ...HASTY, pinned, replicas: 2 })
  await untilReady(edge.url, 60_000)
  await acme.search()
  expect(holding('"replica":1')).toBe(true)

  await deploy({ ...HASTY, pinned })
  await eventually(() => expect(holding('"replica":1')).toBe(false))
  expect([holding('A note of fixed.'), (await acme.search()).ids]).toEqual([true, ['a', 'b']])

  await deploy({ ...HASTY, pinned, regions: { apac: regions.eu } })
  await eventually(() => expect(['"replica":0', 'A note of', 'acme'].filter(holding)).toEqual([]))
  await eventually(async () => expect([await followers('tenants'), await followers('log')]).toEqual([0, 0]))
})
