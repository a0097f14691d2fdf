import { LRUCache } from 'lru-cache'
import { NearsideError } from '../../shared/base/errors.ts'
import { TokenBucket } from '../../shared/base/resilience/token-bucket.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'
import type { Clock } from '../runtime/clock.ts'

const RATED_TENANTS_MAX = 10_000
/** A request that the runtime ended never gives its place back, so places expire. */
const PLACE_MS_MAX = 10 * 60_000

type GateSettings = Pick<EdgeSettings, 'admission' | 'tenantLimits' | 'tenants'>

interface Place {
  tenant: string
  takenAtMs: number
}

/** Each tenant's rate and concurrency limits, and the edge's own bound on requests in flight. */
export class TenantGate {
  readonly #clock: Clock
  readonly #settings: GateSettings
  readonly #buckets = new LRUCache<string, TokenBucket>({ max: RATED_TENANTS_MAX })
  /** Oldest first. */
  readonly #places = new Set<Place>()
  readonly #inFlightByTenant = new Map<string, number>()

  constructor(clock: Clock, settings: GateSettings) {
    this.#clock = clock
    this.#settings = settings
  }

  get inFlight(): number {
    return this.#places.size
  }

  /** Throws `rate_limited` or `overloaded`. Returns the function to call when the request is over. */
  enter(tenant: string): () => void {
    const { admission, tenantLimits, tenants } = this.#settings
    const limits = Object.hasOwn(tenants, tenant) ? { ...tenantLimits, ...tenants[tenant] } : tenantLimits
    this.#expirePlaces()
    const inFlight = this.#inFlightByTenant.get(tenant) ?? 0
    const inFlightMax = limits.inFlightMax ?? Math.ceil(admission.inFlightMax * 0.75)
    if (inFlight >= inFlightMax) {
      const detail = `This tenant has ${inFlightMax} requests in flight (inFlightMax); wait for one to finish.`
      throw new NearsideError('rate_limited', detail)
    }
    if (this.#places.size >= admission.inFlightMax) {
      throw new NearsideError('overloaded', 'This edge has too many requests in flight; try again shortly.')
    }
    if (limits.requestsPerSecond !== undefined) this.#spend(tenant, limits.requestsPerSecond, limits.burst)
    const place = { tenant, takenAtMs: this.#clock.now() }
    this.#places.add(place)
    this.#inFlightByTenant.set(tenant, inFlight + 1)
    return () => this.#leave(place)
  }

  #spend(tenant: string, perSecond: number, burst = Math.ceil(perSecond)): void {
    let bucket = this.#buckets.get(tenant)
    if (bucket === undefined) {
      bucket = new TokenBucket(this.#clock.now, perSecond, burst)
      this.#buckets.set(tenant, bucket)
    }
    if (bucket.tryTake()) return
    const detail = `This tenant may send ${perSecond} requests a second (requestsPerSecond); slow down.`
    throw new NearsideError('rate_limited', detail, { retryAfterMs: bucket.msUntilNext() })
  }

  #leave(place: Place): void {
    if (!this.#places.delete(place)) return
    const left = (this.#inFlightByTenant.get(place.tenant) ?? 1) - 1
    if (left === 0) this.#inFlightByTenant.delete(place.tenant)
    else this.#inFlightByTenant.set(place.tenant, left)
  }

  #expirePlaces(): void {
    for (const place of this.#places) {
      if (this.#clock.now() - place.takenAtMs < PLACE_MS_MAX) return
      this.#leave(place)
    }
  }
}
