import { LRUCache } from 'lru-cache'
import { NearsideError } from '../../shared/base/errors.ts'
import { servesRegion } from '../../shared/wire/descriptor.ts'
import { decodeWriteToken, type WriteMark } from '../../shared/wire/position.ts'
import type { Freshness, Retrieval, RetrievalQuery, Retriever, TenantIndex } from '../runtime/retriever.ts'
import { isRetired, ROUTE_CACHE_MS, retired, type TenantRoute, unwrap } from './calls.ts'
import {
  directoryStub,
  type ReplicaEnv,
  type ReplicaPlace,
  replicaSettings,
  type ShardHandle,
  shardHandles,
} from './environment.ts'
import { requireObjectsStart } from './object-calls.ts'
import { readShards, searchShards } from './scatter-gather.ts'

// A write may land in a generation that is announced meanwhile, so a wait for one looks at the route again.
const WRITE_WAIT_SLICE_MS = 250

/** Only routes that lead to shards, so that a new tenant is found at once. */
const routes = new LRUCache<string, { route: TenantRoute; untilMs: number }>({ max: 4096 })

function routeKey({ region, replica }: ReplicaPlace, tenant: string): string {
  return `${region}/${replica}/${tenant}`
}

function ageOf(atMs: number | null): number | null {
  return atMs === null ? null : Math.max(0, Date.now() - atMs)
}

/** Finds documents in the Durable Objects that follow a region's logs. It belongs to one request. */
export class LiveRetriever implements Retriever {
  readonly #env: ReplicaEnv
  readonly #place: ReplicaPlace

  constructor(env: ReplicaEnv, region: string) {
    this.#env = env
    this.#place = { region, replica: Math.floor(Math.random() * replicaSettings(env).replicas) }
  }

  async open(tenant: string, freshness: Freshness): Promise<TenantIndex> {
    const route = await this.#freshRoute(tenant, freshness)
    const generation = route.descriptor?.generation
    if (route.descriptor && generation && !servesRegion(route.descriptor, this.#place.region)) {
      const { regions } = generation
      const detail = `The tenant is not served in ${this.#place.region}; ask an edge in ${regions.join(' or ')}.`
      throw new NearsideError('wrong_region', detail, { extensions: { regions } })
    }
    return {
      model: generation?.model ?? null,
      search: (query, wanted) => this.#search(tenant, route, query, wanted),
      answer: route.descriptor?.answer,
      synonyms: route.descriptor?.synonyms,
      read: (ranges, wanted) =>
        readShards(this.#shardsOf(tenant, route), ranges, wanted).catch(async (error) => {
          if (!isRetired(error)) throw error
          return readShards(this.#shardsOf(tenant, await this.#nextRoute(tenant, wanted)), ranges, wanted)
        }),
    }
  }

  async warm(): Promise<void> {
    const { replicas } = replicaSettings(this.#env)
    const places = Array.from({ length: replicas }, (_, replica) => ({ ...this.#place, replica }))
    await Promise.all(places.map((place) => unwrap(directoryStub(this.#env, place).warm(place))))
    await requireObjectsStart()
  }

  #shardsOf(tenant: string, { descriptor }: TenantRoute): ShardHandle[] {
    if (!descriptor?.generation || !servesRegion(descriptor, this.#place.region)) return []
    return shardHandles(this.#env, this.#place, tenant, descriptor.generation)
  }

  #freshRoute(tenant: string, freshness: Freshness): Promise<TenantRoute> {
    return freshness.writeToken === undefined
      ? this.#route(tenant, freshness, freshness.maxStalenessMs === undefined)
      : this.#routeAfter(decodeWriteToken(tenant, freshness.writeToken), tenant, freshness)
  }

  /** Both generations get every write, so the new one may be a moment behind the one that had this write. */
  #nextRoute(tenant: string, freshness: Freshness): Promise<TenantRoute> {
    routes.delete(routeKey(this.#place, tenant))
    return this.#freshRoute(tenant, freshness)
  }

  async #route(
    tenant: string,
    { coldWaitMs, waitMs, maxStalenessMs }: Freshness,
    cached: boolean,
  ): Promise<TenantRoute> {
    const place = this.#place
    const key = routeKey(place, tenant)
    const known = cached ? routes.get(key) : undefined
    if (known !== undefined && Date.now() < known.untilMs) return known.route
    const patienceMs = maxStalenessMs === undefined ? coldWaitMs : waitMs
    const route = await unwrap(
      directoryStub(this.#env, place).route(place, tenant, patienceMs, maxStalenessMs),
    )
    const leadsToShards = route.descriptor !== null && servesRegion(route.descriptor, place.region)
    if (leadsToShards) routes.set(key, { route, untilMs: Date.now() + ROUTE_CACHE_MS })
    else routes.delete(key)
    return route
  }

  /** The tenant's route, once what it leads to reflects the write. */
  async #routeAfter(
    { coreId, position }: WriteMark,
    tenant: string,
    freshness: Freshness,
  ): Promise<TenantRoute> {
    const giveUpAtMs = Date.now() + freshness.waitMs
    for (let attempt = 0; attempt === 0 || Date.now() < giveUpAtMs; attempt += 1) {
      const route = await this.#route(
        tenant,
        freshness,
        attempt === 0 && freshness.maxStalenessMs === undefined,
      )
      const { descriptor } = route
      const sliceMs = Math.max(0, Math.min(WRITE_WAIT_SLICE_MS, giveUpAtMs - Date.now()))
      const shards = descriptor?.coreId === coreId ? this.#shardsOf(tenant, route) : []
      if (shards.length > 0) {
        const reached = shards.map(({ stub, assignment }) =>
          unwrap(stub.awaitPosition(assignment, position, sliceMs)).catch((error) => {
            if (isRetired(error)) return false
            throw error
          }),
        )
        if ((await Promise.all(reached)).every(Boolean)) return route
        continue
      }
      // No watermark comes to a region that does not serve the tenant: its answer is `wrong_region` anyway.
      if (descriptor?.coreId === coreId && (descriptor.generation !== null || descriptor.since >= position)) {
        if (descriptor.since >= position || attempt > 0) return route
      }
      const directory = directoryStub(this.#env, this.#place)
      await unwrap(directory.awaitChange(this.#place, tenant, descriptor?.since ?? null, sliceMs))
    }
    const detail = 'This edge has not received the write that "writeToken" names; try again shortly.'
    throw new NearsideError('not_caught_up', detail)
  }

  async #search(
    tenant: string,
    route: TenantRoute,
    query: RetrievalQuery,
    freshness: Freshness,
  ): Promise<Retrieval> {
    try {
      return await this.#searchRoute(tenant, route, query, freshness)
    } catch (error) {
      if (!isRetired(error)) throw error
      const next = await this.#nextRoute(tenant, freshness)
      const model = next.descriptor?.generation?.model
      const embeddedWith = route.descriptor?.generation?.model
      if (query.vector && model && model.fingerprint !== embeddedWith?.fingerprint) throw retired()
      return this.#searchRoute(tenant, next, query, freshness)
    }
  }

  async #searchRoute(
    tenant: string,
    route: TenantRoute,
    query: RetrievalQuery,
    freshness: Freshness,
  ): Promise<Retrieval> {
    const shards = this.#shardsOf(tenant, route)
    if (shards.length === 0) {
      const stalenessMs = ageOf(route.confirmedAtMs)
      return { candidates: [], ranks: [], revision: 'empty', stalenessMs, stale: route.stale, cold: false }
    }
    // The log of a generation that the core has dropped is silent, which its shards would take for being up to date.
    const supersededMs = ageOf(route.supersededAtMs)
    if (supersededMs !== null && supersededMs > (freshness.maxStalenessMs ?? supersededMs)) {
      throw new NearsideError('not_caught_up', 'This edge still serves an earlier generation of the tenant.')
    }
    const retrieval = await searchShards(shards, query, freshness)
    if (supersededMs === null) return retrieval
    return { ...retrieval, stale: true, stalenessMs: Math.max(supersededMs, retrieval.stalenessMs ?? 0) }
  }
}
