import { hasCode, NearsideError } from '../shared/base/errors.ts'
import type { Change, DocumentPage, DocumentSummary, StoredDocument } from '../shared/wire/changes.ts'
import type { Position } from '../shared/wire/position.ts'
import type { Core } from './stores/core.ts'
import type { Head } from './stores/heads.ts'
import { allowedRegions } from './stores/tenants.ts'

// A page ends after this many heads even if few matched, so that no request runs long.
const HEADS_PER_PAGE_MAX = 20_000
const READ_ATTEMPTS_MAX = 8

/** `everywhere` stands in for the regions of a document that has none of its own. */
function summaryOf<Regions>(
  { id, version, regions, document }: Head,
  everywhere: Regions,
): (Omit<DocumentSummary, 'regions'> & { regions: string[] | Regions }) | null {
  if (document === null) return null
  const { content: _digest, ...fields } = document
  return { id, ...fields, regions: regions ?? everywhere, version: version ?? undefined }
}

export async function regionsOf(core: Core, tenant: string): Promise<string[]> {
  return allowedRegions((await core.tenants.get(tenant))?.value ?? { regions: null }, core.regions)
}

export async function requireRegions(
  core: Core,
  tenant: string,
  regions: readonly string[] | null = null,
): Promise<void> {
  const allowed = regions === null ? [] : await regionsOf(core, tenant)
  const refused = regions?.find((region) => !allowed.includes(region))
  if (refused === undefined) return
  const detail = `The tenant has no region "${refused.slice(0, 100)}"; choose from ${allowed.join(', ')}.`
  throw new NearsideError('unknown_region', detail)
}

/** A head and its text, which is null for a deleted document. Null if the id was never written. */
async function readWhole(
  core: Core,
  tenant: string,
  id: string,
): Promise<{ head: Head; text: string | null } | null> {
  // A write or a change of model may remove the body between the two reads.
  for (let attempt = 0; attempt < READ_ATTEMPTS_MAX; attempt += 1) {
    const [head, record] = await Promise.all([core.heads.get(tenant, id), core.tenants.get(tenant)])
    const model = record?.value.generation?.model
    if (head === null || model === undefined) return null
    if (head.value.document === null) return { head: head.value, text: null }
    const key = { id, content: head.value.document.content }
    const body = await core.bodies.get({ tenant, fingerprint: model.fingerprint }, key)
    if (body !== null) return { head: head.value, text: body.text }
  }
  throw new NearsideError(
    'corrupt_data',
    `The stored text of "${id}" in tenant "${tenant}" is lost or damaged; write it again, or delete it.`,
  )
}

export async function getDocument(core: Core, tenant: string, id: string): Promise<StoredDocument | null> {
  return (await getRevision(core, tenant, id))?.document ?? null
}

/** A document, and the position of the change that made it so. */
export async function getRevision(
  core: Core,
  tenant: string,
  id: string,
): Promise<{ document: StoredDocument; position: Position } | null> {
  const whole = await readWhole(core, tenant, id)
  const summary = whole && summaryOf(whole.head, await regionsOf(core, tenant))
  return summary && { document: { ...summary, text: whole.text ?? '' }, position: whole.head.position }
}

/** The change that would recreate a document or its delete. Null if the tenant has been deleted since `head`. */
export async function changeToRestore(core: Core, tenant: string, head: Head): Promise<Change | null> {
  const whole = head.document === null ? { head, text: null } : await readWhole(core, tenant, head.id)
  if (whole === null) return null
  const summary = summaryOf(whole.head, undefined)
  return summary === null
    ? { op: 'delete', id: head.id, version: whole.head.version ?? undefined }
    : { op: 'upsert', ...summary, text: whole.text ?? '' }
}

export function hasLostText(core: Core, tenant: string, id: string): Promise<boolean> {
  return readWhole(core, tenant, id).then(
    () => false,
    (error) => hasCode(error, 'corrupt_data') || Promise.reject(error),
  )
}

/** In order of their last change. A document written during the listing may come twice; none is missed. */
export async function listDocuments(
  core: Core,
  tenant: string,
  page: { cursor?: string; limit: number; source?: string },
): Promise<DocumentPage> {
  const documents: DocumentSummary[] = []
  const everywhere = await regionsOf(core, tenant)
  let scanned = 0
  let reached = 0
  for await (const { value, revision } of core.heads.scan(tenant, Number(page.cursor ?? 0))) {
    if (documents.length === page.limit || scanned === HEADS_PER_PAGE_MAX)
      return { documents, cursor: String(reached) }
    const summary = summaryOf(value, everywhere)
    if (summary !== null && (page.source === undefined || summary.source === page.source))
      documents.push(summary)
    scanned += 1
    reached = revision
  }
  return { documents, cursor: null }
}
