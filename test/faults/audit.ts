// Once the writers have finished: does everything equal the model?
import { isDeepStrictEqual } from 'node:util'
import { STREAMS } from '../../ingest/stores/streams.ts'
import { eventually } from '../fleet/fleet.ts'
import type { Traffic } from './traffic.ts'
import { REGIONS, TENANTS } from './workload.ts'

async function auditReplicas(traffic: Traffic, tenant: string): Promise<string[]> {
  const { floor, writeToken } = await traffic.post(tenant, [])
  const faults: string[] = []
  for (const { region, processes } of traffic.rig.edges) {
    for (const { url } of await processes()) {
      for (const shelf of traffic.shelves) {
        for (const mode of ['keyword', 'vector']) {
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

export async function audit(traffic: Traffic): Promise<string[]> {
  const faults: string[] = []
  for (const tenant of TENANTS)
    faults.push(...(await auditReplicas(traffic, tenant)), ...(await auditCore(traffic, tenant)))

  const { rejected } = await traffic.callIngest(TENANTS[0], '/v1/status')
  faults.push(...rejected.map(({ id, detail }) => `rejected: ${id}: ${detail}`))

  // Each document here is one message, so any more hold text that should be gone.
  const live = TENANTS.flatMap((tenant) => [...traffic.model.floor(tenant).values()]).filter(
    ({ state }) => state,
  )
  const bodies = async () => (await traffic.rig.core.streams.info(STREAMS.bodies)).state.messages
  await eventually('replaced text is removed', async () => (await bodies()) <= live.length, 20_000).catch(
    async () => faults.push(`kept: the core has ${await bodies()} texts for ${live.length} documents`),
  )
  return faults
}
