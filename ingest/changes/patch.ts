import { NearsideError } from '../../shared/base/errors.ts'
import { type PatchFields, patchFieldsSchema, patchSchema, type Upsert } from '../../shared/wire/changes.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import type { Limits } from '../../shared/wire/limits.ts'
import { overlayMetadata } from '../../shared/wire/overlay-metadata.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { Bodies, BodyNamespace } from '../stores/bodies.ts'
import type { Head } from '../stores/heads.ts'
import { validateChange } from './validate.ts'

export function isPatch(raw: unknown): boolean {
  return isJsonObject(raw) && raw.op === 'patch'
}

/** The body of a `PATCH` request. */
export function patchFieldsOf(json: unknown): PatchFields {
  const fields = parseWith(patchFieldsSchema, json)
  if (Object.keys(fields).some((name) => name !== 'version')) return fields
  throw new NearsideError(
    'invalid_request',
    'Nothing is named to change; send "metadata", "regions" or "url".',
  )
}

/** The upsert that a patch stands for. It is made in the tenant's order of writes, so it undoes no other change. */
export async function resolvePatch(
  raw: unknown,
  head: Head | undefined,
  { bodies, namespace, limits }: { bodies: Bodies; namespace: BodyNamespace; limits: Limits },
): Promise<Upsert> {
  const { id, metadata: given = {}, regions, url, version } = parseWith(patchSchema, raw)
  if (!head?.document) {
    const detail = 'The tenant has no document with this id. For the rows of a file, use /v1/files/{id}.'
    throw new NearsideError('not_found', detail)
  }
  const { content, ...stored } = head.document
  const body = await bodies.get(namespace, { id, content })
  if (body === null)
    throw new NearsideError('wrong_state', "The document's text is lost or damaged; write it again.")
  const fields = Object.entries(overlayMetadata(stored.metadata, given))
  const metadata = Object.fromEntries(
    fields.filter(([name, value]) => value !== null || !Object.hasOwn(given, name)),
  )
  const upsert: Upsert = {
    op: 'upsert',
    id,
    ...stored,
    url: url === null ? undefined : (url ?? stored.url),
    metadata,
    regions,
    version,
    text: '',
  }
  // The text was within the limits when it was written.
  validateChange(upsert, limits)
  return { ...upsert, text: body.text }
}
