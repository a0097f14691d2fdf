// Freezes an ingest process before each of its requests in turn. A rival finishes its work and
// writes more, and then the first wakes up, still believing that the tenant is its own.
import { setTimeout as sleep } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import { submit } from '../../../ingest/changes/submit.ts'
import { getDocument, listDocuments } from '../../../ingest/documents.ts'
import { shardAddresses } from '../../../ingest/logs/generation-logs.ts'
import type { Core } from '../../../ingest/stores/core.ts'
import { STREAMS, subjectCounts } from '../../../ingest/stores/streams.ts'
import { liveGenerations } from '../../../ingest/stores/tenants.ts'
import { decodeEntry } from '../../../shared/replication/log-entry.ts'
import { descriptorSubject, regionStreams, shardSubject } from '../../../shared/wire/subjects.ts'
import { natsNodes, startFleet } from '../fleet.ts'
import { isBuilding, OTHER_MODEL, openStallingIngest } from './stalling-ingest.ts'
import { REGIONS } from './workload.ts'

const upsert = (id: string, text: string, ...regions: string[]) => ({ op: 'upsert', id, text, regions })
const WRITE = {
  changes: [upsert('a', 'new words here', 'apac'), { op: 'delete', id: 'b' }, upsert('c', 'fresh', 'eu')],
}

const CANARY = { configure: { model: OTHER_MODEL, canary: true } }

/** What is queued for the process that freezes, then for its rival, and what was done before either. */
export const SCENARIOS = {
  'a write, then newer writes': [
    [WRITE],
    [{ changes: [upsert('a', 'old words', 'eu'), upsert('c', 'fresher', 'eu')] }],
  ],
  'a write, then deleting the tenant': [
    [WRITE],
    [{ deleteTenant: true }, { changes: [upsert('d', 'reborn', 'eu')] }],
  ],
  'a rebuild, then newer writes': [
    [{ configure: { shards: 2 } }, WRITE],
    [{ changes: [upsert('d', 'later', 'eu')] }],
  ],
  'a rebuild, then another': [[{ configure: { shards: 2 } }], [{ configure: { shards: 1 } }]],
  'a canary, then a rollback': [[CANARY], [{ configure: { step: 'rollback' } }]],
  'a promotion and a write, then a rollback and newer writes': [
    [{ configure: { step: 'promote' } }, WRITE],
    [
      { configure: { step: 'rollback' } },
      { changes: [upsert('a', 'old words', 'eu'), upsert('c', 'fresher', 'eu')] },
    ],
    [CANARY],
  ],
  'a change of model that is cancelled, then a write': [
    [{ configure: { model: OTHER_MODEL } }, { configure: { step: 'rollback' } }],
    [{ changes: [upsert('d', 'later', 'eu')] }],
  ],
  'deleting the tenant, then writing to it': [
    [{ deleteTenant: true }],
    [{ changes: [upsert('a', 'reborn', 'eu')] }],
  ],
}
const BEFORE = [{ changes: [upsert('a', 'old words', 'eu', 'apac'), upsert('b', 'doomed', 'eu')] }]

function modelAfter(requests) {
  const documents = new Map()
  for (const { changes = [], deleteTenant } of requests) {
    if (deleteTenant) documents.clear()
    for (const change of changes)
      change.op === 'delete' ? documents.delete(change.id) : documents.set(change.id, change)
  }
  return [...documents.values()]
}

const textsOf = (documents) => Object.fromEntries(documents.map(({ id, text }) => [id, text]))

/** The documents that a replica of the region would end with, and the chunks that its logs count. */
async function replay(core: Core, region: string, subjects: string[]) {
  const texts = {}
  let chunks = 0
  for (const subject of subjects) {
    const entries = await Promise.all(
      (await core.region(region).all(regionStreams(region).log, subject)).map(({ data }) =>
        decodeEntry(data),
      ),
    )
    for (const record of entries.flatMap(({ records }) => records)) {
      if (record.op === 'delete') delete texts[record.id]
      else texts[record.id] = record.chunks.map(({ text }) => text).join(' ')
    }
    chunks += entries.at(-1)?.chunkTotal ?? 0
  }
  return { texts, chunks }
}

async function faultsOf(core: Core, tenant: string, model): Promise<string[]> {
  const faults: string[] = []
  const compare = (what: string, found: unknown, wanted: unknown) =>
    isDeepStrictEqual(found, wanted) ||
    faults.push(`${what}: ${JSON.stringify(found)}, not ${JSON.stringify(wanted)}`)
  const { documents } = await listDocuments(core, tenant, { limit: 100 })
  const stored = await Promise.all(
    documents.map(({ id }) => getDocument(core, tenant, id).catch(() => ({ id, text: null }))),
  )
  compare('documents', textsOf(stored), textsOf(model))
  const generations = liveGenerations((await core.tenants.get(tenant)).value)
  compare(
    'stored texts',
    (await subjectCounts(core.jetstream, STREAMS.bodies, `nearside.body.${tenant}.>`)).size,
    model.length * new Set(generations.map((each) => each.model.name)).size,
  )

  const [generation] = generations
  for (const region of REGIONS) {
    const [jetstream, streams] = [core.region(region), regionStreams(region)]
    const logsOf = (each) =>
      shardAddresses(core, tenant, each)
        .filter((address) => address.region === region)
        .map((address) => shardSubject('log', address))
    const wanted = model.filter(({ regions }) => regions.includes(region))
    for (const each of generations) {
      const { texts, chunks } = await replay(core, region, logsOf(each))
      compare(`documents in ${region}`, texts, textsOf(wanted))
      compare(`chunks in ${region}`, chunks, wanted.flatMap(({ text }) => text.split(' ')).length)
    }
    compare(
      `logs in ${region}`,
      (await subjectCounts(jetstream, streams.log, `nearside.log.${region}.${tenant}.>`)).size,
      generations.flatMap(logsOf).length,
    )
    compare(
      `generation in ${region}`,
      (await jetstream.last(streams.tenants, descriptorSubject(region, tenant))).json().generation?.id,
      generation.id,
    )
  }
  return faults
}

export async function startSweep() {
  const fleet = await startFleet({ nats: { nodes: await natsNodes(1) }, regions: { eu: {}, apac: {} } })
  const [sleeper, rival] = [await openStallingIngest(fleet), await openStallingIngest(fleet)]
  const { core } = rival
  let tenants = 0

  async function queue(tenant: string, requests) {
    for (const request of requests) await submit(core, tenant, request, 0)
  }

  /** Null if the work ends before the `count`th request that `counts`. */
  async function stallAt(
    scenario: keyof typeof SCENARIOS,
    count: number,
    counts = (_subject: string) => true,
  ) {
    const [first, later, earlier = []] = SCENARIOS[scenario]
    const tenant = `t${tenants++}`
    await queue(tenant, [...BEFORE, ...earlier])
    await rival.work(tenant, core)()
    await queue(tenant, first)

    let stall: { subject: string; thaw(): void } | undefined
    const disarm = sleeper.freezeAt(count, counts, (frozen) => {
      stall = frozen
    })
    const finishSleeper = sleeper.work(tenant, core)
    const isBusy = async () => (await core.intake.backlog()).has(tenant) || (await isBuilding(core, tenant))
    while (stall === undefined && (await isBusy())) await sleep(10)
    disarm()
    if (stall === undefined) return finishSleeper().then(() => null)

    await rival.work(tenant, core)()
    await queue(tenant, later)
    await rival.work(tenant, core)()
    stall.thaw()
    await finishSleeper()
    const faults = await faultsOf(core, tenant, modelAfter([...BEFORE, ...first, ...later]))
    return faults.map((fault) => `${scenario}, frozen before request ${count} (${stall.subject}): ${fault}`)
  }

  return {
    stallAt,
    async close() {
      await Promise.all([sleeper.close(), rival.close()])
      await fleet.close()
    },
  }
}
