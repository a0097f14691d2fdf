import { setTimeout as sleep } from 'node:timers/promises'
import { NearsideError } from '../../shared/base/errors.ts'
import type { TenantStatus } from '../../shared/wire/admin.ts'
import type { AdminClient } from './admin-client.ts'

const POLL_MS = 250
// One failure may be bad luck.
const ATTEMPTS_AWAITED = 3
const EDGES_WAIT_MS = 120_000

/** Throws if the build keeps failing. */
export async function untilBuilt(admin: AdminClient, tenant: string): Promise<TenantStatus> {
  for (let polls = 0; ; polls += 1) {
    const status = await admin.tenant(tenant)
    if (status.building === null) return status
    const { model, failure } = status.building
    if (failure !== null && failure.attempts >= ATTEMPTS_AWAITED) {
      const next =
        'Searches and writes go on as before. Ingest keeps trying until you run `nearside tenant rollback`.'
      throw new NearsideError('upstream_failed', `The build with ${model} failed: ${failure.detail}\n${next}`)
    }
    if (polls === 0)
      console.error('Building the new generation beside the old one. Ctrl-C stops only the waiting.')
    await sleep(POLL_MS)
  }
}

function switchesSoon({ edges, generation, model }: TenantStatus): boolean {
  return edges.some(
    (edge) =>
      edge.state === 'up' &&
      edge.generation !== null &&
      edge.generation !== generation &&
      !edge.missingModels.includes(model),
  )
}

/** Until every edge that is up, and has the model, serves the active generation. */
export async function untilServed(admin: AdminClient, tenant: string): Promise<TenantStatus> {
  const giveUpAtMs = Date.now() + EDGES_WAIT_MS
  while (true) {
    const status = await admin.tenant(tenant)
    if (!switchesSoon(status) || Date.now() > giveUpAtMs) return status
    await sleep(POLL_MS)
  }
}
