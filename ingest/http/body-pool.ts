import { NearsideError } from '../../shared/base/errors.ts'
import { readBody } from '../../shared/http/body.ts'

// Bodies in memory at once, as a multiple of the largest.
const BATCHES_HELD_MAX = 8

/**
 * Bounds the request bodies in memory. A tenant may hold no more than stays free, so one takes half at most,
 * a second a quarter, and there is always room for a small write. Bytes count as they arrive, so a request
 * that stalls holds only what it has sent.
 */
export class BodyPool {
  readonly #bodyBytesMax: number
  readonly #heldByTenant = new Map<string, number>()
  #freeBytes: number

  constructor(bodyBytesMax: number) {
    this.#bodyBytesMax = bodyBytesMax
    this.#freeBytes = BATCHES_HELD_MAX * bodyBytesMax
  }

  /** The body counts against the tenant until `use` ends. */
  async hold<Result>(
    tenant: string,
    request: Request,
    use: (bytes: Uint8Array) => Promise<Result>,
  ): Promise<Result> {
    const declared = Number(request.headers.get('content-length'))
    if (declared <= this.#bodyBytesMax) this.#requireRoom(tenant, declared)
    let held = 0
    try {
      const bytes = await readBody(request, this.#bodyBytesMax, 'batchBytesMax', (arrived) => {
        this.#requireRoom(tenant, arrived)
        this.#count(tenant, arrived)
        held += arrived
      })
      return await use(bytes)
    } finally {
      this.#count(tenant, -held)
    }
  }

  #requireRoom(tenant: string, bytes: number): void {
    if ((this.#heldByTenant.get(tenant) ?? 0) + bytes <= this.#freeBytes - bytes) return
    throw new NearsideError(
      'overloaded',
      "This tenant's writes under way fill its share of ingest's memory; send this one again shortly.",
    )
  }

  #count(tenant: string, bytes: number): void {
    const held = (this.#heldByTenant.get(tenant) ?? 0) + bytes
    if (held > 0) this.#heldByTenant.set(tenant, held)
    else this.#heldByTenant.delete(tenant)
    this.#freeBytes -= bytes
  }
}
