// Once the writers have finished: does everything equal the model?
import { isDeepStrictEqual } from 'node:util'
import { STREAMS } from '../../../ingest/stores/streams.ts'
import { eventually } from '../fleet.ts'
import { untilSound } from './damage-faults.ts'
import { tenantIn } from './rollout-faults.ts'
import type { Traffic } from './traffic.ts'
import { MODELS, REGIONS, TENANTS } from './workload.ts'

const modelsOf = (status) =>
  new Set([status, status.standby ?? [], status.draining].flat().map(({ model }) => model))

async function auditReplicas(traffic: Traffic, tenant: string): Promise<string[]> {
  const models = modelsOf(await tenantIn(traffic, tenant).settled())
  const { floor, writeToken } = await traffic.post(tenant, [])
  const faults: string[] = []
  for (const { region, processes } of traffic.rig.edges) {
    const canEmbed = region === REGIONS[0] || models.has(MODELS[0])
    for (const { url } of await processes()) {
      for (const shelf of traffic.shelves) {
        for (const mode of canEmbed ? ['keyword', 'vector'] : ['keyword']) {
          const options = { writeToken, mode, budgetMs: 30_000 }
          const look = () => traffic.look(url, { tenant, region, shelf, floor }, options)
          faults.push(...(await eventually(`${region} catches up with ${tenant}`, look)))
        }
      }
    }
  }
  return faults
}

async function auditCore(traffic: Traffic, tenant: string): Promise<string[]> {
  const { model } = traffic
  const stored = new Map<string, unknown>()
  for (let cursor = '0'; cursor !== null; ) {
    const page = await traffic.callIngest(tenant, `/v1/documents?limit=1000&cursor=${cursor}`)
    for (const { id, metadata, regions } of page.documents) stored.set(id, [metadata.serial, regions])
    cursor = page.cursor
  }
  const faults = [...model.floor(tenant).values()]
    .filter(
      ({ id, serial, state }) => !isDeepStrictEqual(stored.get(id) ?? null, state && [serial, state.regions]),
    )
    .map(
      ({ id, serial }) =>
        `lost: the core has ${JSON.stringify(stored.get(id))} for ${id}, not change ${serial}`,
    )

  const { shards } = await traffic.callIngest(tenant, `/v1/tenants/${encodeURIComponent(tenant)}`)
  for (const region of REGIONS) {
    const counted = shards.reduce((sum, shard) => sum + (shard.region === region ? shard.chunks : 0), 0)
    if (counted !== model.chunkCount(tenant, region))
      faults.push(
        `miscounted: ${region} has ${model.chunkCount(tenant, region)} chunks, and its logs say ${counted}`,
      )
  }
  return faults.map((fault) => `${fault} (${tenant})`)
}

/** The active generation, and then the standby, by switching to it. */
async function auditGenerations(traffic: Traffic, tenant: string): Promise<string[]> {
  const auditActive = async () => {
    await untilSound(traffic, tenant)
    await eventually(`the edges serve the active generation of ${tenant}`, async () => {
      const { edges, generation, model } = await operator.settled()
      return edges.every(
        (edge) => edge.state !== 'up' || edge.generation === generation || edge.missingModels.includes(model),
      )
    })
    return [...(await auditReplicas(traffic, tenant)), ...(await auditCore(traffic, tenant))]
  }
  const operator = tenantIn(traffic, tenant)
  const faults = await auditActive()
  if ((await operator.settled()).standby === null) return faults
  await operator.switchOver()
  return [...faults, ...(await auditActive())]
}

export async function audit(traffic: Traffic): Promise<string[]> {
  const faults = (await Promise.all(TENANTS.map((tenant) => auditGenerations(traffic, tenant)))).flat()

  const { rejected, tenants } = await traffic.callIngest(TENANTS[0], '/v1/status')
  for (const { tenant, id, code, detail } of rejected) {
    if (code === 'corrupt_data') traffic.noteLoss(tenant, id)
    else faults.push(`rejected: ${id}: ${detail}`)
  }

  // Each document here is one message for each model, so any more hold text that should be gone.
  const live = tenants.flatMap((status) =>
    [...traffic.model.floor(status.tenant).values()].flatMap(({ state }) =>
      state ? [...modelsOf(status)] : [],
    ),
  )
  // NATS goes on listing a message with a flipped bit, but can neither read nor remove it.
  const bodies = async () => {
    const { streams } = traffic.rig.core
    const { subjects = {} } = (await streams.info(STREAMS.bodies, { subjects_filter: '>' })).state
    const read = Object.keys(subjects).map((each) =>
      streams.getMessage(STREAMS.bodies, { last_by_subj: each }),
    )
    return (await Promise.all(read)).filter((message) => message !== null).length
  }
  await eventually('replaced text is removed', async () => (await bodies()) <= live.length, 20_000).catch(
    async () => faults.push(`kept: the core has ${await bodies()} texts, not ${live.length}`),
  )
  return faults
}
