import { messageOf } from '../../shared/base/errors.ts'
import type { Finding } from '../../shared/wire/integrity.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { submit } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import { hasLostText } from '../documents.ts'
import type { Check } from '../stores/checks.ts'
import { knownTenants, readDescriptors } from './descriptors.ts'
import { hasOrphans } from './orphans.ts'
import { checkTenant, isUnderRepair } from './verify.ts'

/**
 * Checks every tenant in the background, so that damage is found where nobody reads or writes: every
 * `scrubEveryMs`, and whenever this process or NATS has started, which is when NATS drops what is damaged.
 */
export class BackgroundVerifier {
  readonly #context: IngestContext
  readonly #wake: (tenant: string) => void
  readonly #signal: AbortSignal
  #server: { id: string; sinceMs: number } | null = null
  #nextRoundAtMs = 0

  constructor(context: IngestContext, wake: (tenant: string) => void, signal: AbortSignal) {
    this.#context = context
    this.#wake = wake
    this.#signal = signal
  }

  /** Call often. It returns at once unless a round is due. */
  async runIfDue(): Promise<void> {
    const { core, settings, metrics, log } = this.#context
    if (this.#server?.id !== core.serverId) this.#server = { id: core.serverId, sinceMs: Date.now() }
    else if (Date.now() < this.#nextRoundAtMs) return
    this.#nextRoundAtMs = 0
    const staleBeforeMs = Math.max(this.#server.sinceMs, Date.now() - settings.scrubEveryMs)
    const checks = new Map((await core.checks.list()).map((check) => [check.tenant, check]))
    metrics.damagedTenants = new Set(
      [...checks.values()].flatMap(({ tenant, findings }) => (findings.length > 0 ? tenant : [])),
    )
    for (const tenant of await knownTenants(core)) {
      try {
        if (await this.#isDue(checks.get(tenant), staleBeforeMs)) await this.#verify(tenant, staleBeforeMs)
      } catch (error) {
        this.#signal.throwIfAborted()
        metrics.failures.add({ job: 'verify' })
        log.warn({ tenant, cause: messageOf(error) }, 'a check failed, and will be tried again')
      }
    }
    this.#nextRoundAtMs = Date.now() + settings.upkeepEveryMs
  }

  async #isDue(check: Check | undefined, staleBeforeMs: number): Promise<boolean> {
    if (check === undefined || check.checkedAtMs < staleBeforeMs) return true
    for (const finding of check.findings) if (await this.#mayHaveChanged(finding)) return true
    return false
  }

  /** A lost text may stay lost for days, and is not worth reading the whole tenant for in each round. */
  async #mayHaveChanged({ tenant, id, kind, repairable }: Finding): Promise<boolean> {
    const { core } = this.#context
    if (id !== undefined) return !(await hasLostText(core, tenant, id))
    return repairable || kind === 'settings' || !(await core.tenants.get(tenant))?.value.generation
  }

  async #verify(tenant: string, staleBeforeMs: number): Promise<void> {
    const { core, log } = this.#context
    if (await isUnderRepair(core, tenant)) return this.#wake(tenant)
    const lease = await core.leases.claim(`scrub.${encodeTenant(tenant)}`)
    if (lease === null) return
    try {
      // Another process may have done it since this round began.
      const before = await core.checks.get(tenant)
      if (!(await this.#isDue(before, staleBeforeMs))) return
      const { findings, documents } = await checkTenant(this.#context, tenant, true, this.#signal)
      const lost = findings.filter(({ repairable }) => !repairable)
      if (lost.length > 0 && before.findings.every(({ repairable }) => repairable))
        log.error(
          { tenant, findings: lost.length },
          'found damage that cannot be repaired; run `nearside verify`',
        )
      await this.#renewCopies(tenant)
      // A repair removes orphans by itself, and needs the texts that lost heads no longer name.
      const record = findings.some(({ kind }) => kind !== 'text') ? null : await core.tenants.get(tenant)
      if (record && (await hasOrphans(core, record.value, documents - findings.length)))
        await submit(core, tenant, { tidy: true }, 0)
    } finally {
      lease.release()
    }
  }

  async #renewCopies(tenant: string): Promise<void> {
    const { core } = this.#context
    const record = await core.tenants.renewCopy(tenant)
    if (record === null) return
    const descriptors = await readDescriptors(core, tenant)
    // A worker begins by announcing whatever a region has wrong.
    if (
      descriptors.some(
        (each) => each?.since !== record.since || each.generation?.id !== record.generation?.id,
      )
    )
      this.#wake(tenant)
  }
}
