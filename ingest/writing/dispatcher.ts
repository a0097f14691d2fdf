import { setTimeout as sleep } from 'node:timers/promises'
import { hasCode, messageOf } from '../../shared/base/errors.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { decodeTenant, encodeTenant } from '../../shared/wire/subjects.ts'
import { submit } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import { digestOf } from '../stores/digest.ts'
import { WAKE_PREFIX } from '../stores/streams.ts'
import { TenantWorker } from './tenant-worker.ts'
import { WakeSignal } from './wake-signal.ts'

const RETRY_MS = 250
const RETRY_MAX_MS = 5000
// A process that already has work lets idle ones claim a new tenant first.
const YIELD_PER_WORKER_MS = 1
const YIELD_MAX_MS = 10

/** Starts a worker for each tenant that has something to do and is no other process's. */
export class Dispatcher {
  readonly #context: IngestContext
  readonly #signal: AbortSignal
  readonly #jobs = new Map<string, { wake: WakeSignal; ended: Promise<void> }>()
  /** Tenants, by encoded name, that this process may have written to after losing them. */
  readonly #mayHaveOrphans = new Map<string, string>()
  /** Tenants, by encoded name, that found every worker taken. Oldest first. */
  readonly #queued = new Set<string>()
  /** By encoded name: stops the worker, and whatever it is embedding. */
  readonly #running = new Map<string, AbortController>()

  constructor(context: IngestContext, signal: AbortSignal) {
    this.#context = context
    this.#signal = signal
    context.metrics.registry.gauge(
      'nearside_ingest_tenants_active',
      'Tenants being written.',
      () => this.#running.size,
    )
    context.core.jetstream.connection.subscribe(`${WAKE_PREFIX}.*.*`, {
      callback: (error, message) => {
        if (error !== null) return
        const [, kind, encodedTenant] = message.subject.split('.')
        // The next worker goes straight to the deletion.
        if (kind === 'deletes') this.#running.get(encodedTenant)?.abort()
        this.#wakeEncoded(encodedTenant)
      },
    })
  }

  wake(tenant: string): void {
    this.#wakeEncoded(encodeTenant(tenant))
  }

  /** Wake-ups are not durable, and a process may die holding a tenant, so the intake is also polled. */
  async scan(): Promise<void> {
    for (const encodedTenant of (await this.#context.core.intake.backlog()).keys())
      this.#wakeEncoded(encodedTenant)
  }

  /** Call once the signal has aborted. */
  async stopped(): Promise<void> {
    for (const { wake } of this.#jobs.values()) wake.notify()
    await Promise.all([...this.#jobs.values()].map(({ ended }) => ended))
  }

  #wakeEncoded(encodedTenant: string): void {
    const job = this.#jobs.get(encodedTenant)
    job?.wake.notify()
    if (job !== undefined || this.#signal.aborted) return
    if (this.#jobs.size >= this.#context.settings.tenantsAtOnceMax) {
      // Idle workers must wake in order to give way.
      if (this.#queued.size === 0) for (const { wake } of this.#jobs.values()) wake.notify()
      this.#queued.add(encodedTenant)
      return
    }
    this.#queued.delete(encodedTenant)
    const wake = new WakeSignal()
    const ended = this.#serve(encodedTenant, wake).finally(() => {
      this.#jobs.delete(encodedTenant)
      const [next] = this.#queued
      if (next !== undefined) this.#wakeEncoded(next)
      if (wake.take()) this.#wakeEncoded(encodedTenant)
    })
    this.#jobs.set(encodedTenant, { wake, ended })
  }

  async #serve(encodedTenant: string, wake: WakeSignal): Promise<void> {
    const { log, metrics } = this.#context
    for (let retryMs = RETRY_MS; !this.#signal.aborted; retryMs = Math.min(2 * retryMs, RETRY_MAX_MS)) {
      try {
        const working = this.#running.size
        if (working > 0) await sleep(Math.min(YIELD_MAX_MS, working * YIELD_PER_WORKER_MS))
        if (await this.#workIfFree(encodedTenant, wake)) return
        // Its owner hears the same wake-ups, so there is no need to ask after each.
        await this.#pause(RETRY_MS)
        if (!wake.take()) return
        retryMs = RETRY_MS / 2
      } catch (error) {
        if (this.#signal.aborted) return
        metrics.failures.add({ job: 'write' })
        log.warn(
          { tenant: encodedTenant, cause: messageOf(error) },
          'writing failed, and will be tried again',
        )
        await this.#pause(retryMs)
      }
    }
  }

  #pause(waitMs: number): Promise<void> {
    return sleep(waitMs, undefined, { signal: this.#signal }).catch(() => {})
  }

  async #askToRemoveOrphans(encodedTenant: string): Promise<void> {
    const tenant = this.#mayHaveOrphans.get(encodedTenant)
    if (tenant === undefined) return
    try {
      await submit(this.#context.core, tenant, { tidy: true }, 0)
      this.#mayHaveOrphans.delete(encodedTenant)
    } catch (error) {
      // A full intake must not keep this process from draining it.
      if (!hasCode(error, 'overloaded')) throw error
    }
  }

  async #workIfFree(encodedTenant: string, wake: WakeSignal): Promise<boolean> {
    const context = this.#context
    await this.#askToRemoveOrphans(encodedTenant)
    wake.take()
    const tenant = tenantSchema.safeParse(decodeTenant(encodedTenant)).data
    const job = tenant === undefined ? `misaddressed.${digestOf(encodedTenant)}` : `write.${encodedTenant}`
    const lease = await context.core.leases.claim(job)
    if (lease === null) return false
    const ended = new AbortController()
    const stop = (): void => ended.abort()
    this.#signal.addEventListener('abort', stop)
    this.#running.set(encodedTenant, ended)
    try {
      const othersWait = (): boolean => this.#queued.size > 0
      if (tenant === undefined) await this.#rejectAll(encodedTenant)
      else await TenantWorker.run(tenant, { context, lease, wake, othersWait, signal: ended.signal })
      return true
    } catch (error) {
      if (tenant !== undefined && !this.#signal.aborted)
        await lease.verify().catch(() => this.#mayHaveOrphans.set(encodedTenant, tenant))
      if (ended.signal.aborted) return true
      throw error
    } finally {
      // An interrupted worker may have left messages unread.
      if (ended.signal.aborted) wake.notify()
      this.#signal.removeEventListener('abort', stop)
      stop()
      this.#running.delete(encodedTenant)
      lease.release()
    }
  }

  async #rejectAll(encodedTenant: string): Promise<void> {
    const { intake, rejections } = this.#context.core
    const detail =
      `"${encodedTenant}" in the subject names no tenant. A name has at most 64 bytes, and each ` +
      'byte other than a letter, digit, "-" or "_" is written as %XX, in capitals.'
    for await (const message of intake.drainMisaddressed(encodedTenant)) {
      await rejections.add(`subject-${message.seq}`, {
        tenant: null,
        id: null,
        code: 'invalid_request',
        detail,
        payload: message.string(),
      })
    }
  }
}
