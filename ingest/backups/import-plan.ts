import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { ModelIdentity } from '../../shared/model/model.ts'
import type { TenantSettings } from '../../shared/wire/admin.ts'
import type { ImportPlan, ImportRequest } from '../../shared/wire/backup.ts'
import type { IngestContext } from '../context.ts'
import type { IngestModels } from '../embedding/models.ts'
import type { TenantRecord } from '../stores/tenants.ts'

/** A region that had already left the fleet when the backup was taken is restored as it was: served nowhere. */
function requireRegions(
  { origin }: ImportRequest,
  tenant: string,
  named: readonly string[],
  fleet: readonly string[],
): void {
  const missing = named.find(
    (region) => !fleet.includes(region) && (origin?.regions.includes(region) ?? true),
  )
  if (missing === undefined) return
  const detail =
    `Tenant "${tenant}" needs the region "${missing.slice(0, 100)}", and this fleet has ${fleet.join(', ')}. Nothing was written. ` +
    'Add the region, or pass --allow-missing-regions to store its documents until it is added.'
  throw new NearsideError('unknown_region', detail)
}

function commonRegions(
  { tenant, regions: stored }: TenantRecord,
  saved: string[] | null | undefined,
): string[] | undefined {
  if (!saved || stored?.every((region) => saved.includes(region))) return undefined
  const common = saved.filter((region) => stored?.includes(region) ?? true)
  if (common.length > 0) return common
  const detail =
    `Tenant "${tenant}" is confined to ${stored?.join(', ')} here, and to ${saved.join(', ')} in the backup. Nothing was written. ` +
    "Change its regions, or pass --overwrite to take the backup's."
  throw new NearsideError('wrong_state', detail)
}

/** A pipeline's first write makes a tenant with the defaults, so those give way to the backup. Choices stay. */
function merged({ models }: IngestContext, record: TenantRecord, saved: TenantSettings): TenantSettings {
  const shape = record.wanted ?? record.generation
  const standard = models.standard.embedder.identity
  const hasStandardModel = shape?.model.fingerprint === standard.fingerprint
  return {
    regions: commonRegions(record, saved.regions),
    shards: shape?.shards === 1 && saved.shards !== 1 ? saved.shards : undefined,
    model: hasStandardModel && saved.model !== standard.name ? saved.model : undefined,
    answer: record.answer === undefined ? saved.answer : undefined,
    synonyms: record.synonyms === undefined ? saved.synonyms : undefined,
  }
}

export async function modelNamed(models: IngestModels, tenant: string, name: string): Promise<ModelIdentity> {
  // The standard model may be a folder that its name does not lead to.
  if (name === models.standard.embedder.identity.name) return models.standard.embedder.identity
  const { embedder } = await models.load(name).catch((cause) => {
    const detail = `The model of tenant "${tenant}" cannot be loaded: ${messageOf(cause)}`
    throw new NearsideError('invalid_request', detail, { cause })
  })
  return embedder.identity
}

/** Decides what an import changes, and throws if any of it would fail. It writes nothing. */
export async function planImport(context: IngestContext, request: ImportRequest): Promise<ImportPlan> {
  const { core } = context
  const { origin, overwrite, restoreDeleted, allowMissingRegions } = request
  const sameCore = origin?.coreId === core.id
  const plan: ImportPlan = { tenants: [], deleted: [], sameCore }
  for (const { tenant, settings: saved, regions } of request.tenants) {
    const record = (await core.tenants.get(tenant))?.value
    const deletedSince = (record?.deletedThrough ?? 0) > (sameCore ? origin.position : 0)
    // A backup of one tenant, which no longer exists, can be meant for nothing else.
    const isAskedFor = overwrite || restoreDeleted || (request.tenants.length === 1 && !record?.generation)
    if (deletedSince && !isAskedFor) {
      plan.deleted.push(tenant)
      continue
    }
    const settings = overwrite || !record?.generation ? saved : sameCore ? {} : merged(context, record, saved)
    if (!allowMissingRegions)
      requireRegions(request, tenant, [...(settings.regions ?? []), ...regions], core.regions)
    if (settings.model !== undefined) await modelNamed(context.models, tenant, settings.model)
    plan.tenants.push({ tenant, settings })
  }
  return plan
}
