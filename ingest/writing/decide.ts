import { isDeepStrictEqual } from 'node:util'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Change, Upsert, Version } from '../../shared/wire/changes.ts'
import type { Metadata } from '../../shared/wire/filter.ts'
import type { Position } from '../../shared/wire/position.ts'
import { contentOf } from '../embedding/body-builder.ts'
import { fieldBytesOf } from '../logs/shard-size.ts'
import type { AllowedRegions, Head, HeadDocument } from '../stores/heads.ts'
import { uploadSource } from '../stores/heads.ts'
import type { Preconditions } from '../stores/intake.ts'

export interface DecisionRules {
  fleetRegions: readonly string[]
  tenantRegions: readonly string[]
  /** Whether the tenant has regions of its own, rather than the whole fleet's. */
  tenantIsConfined: boolean
  onlyIf?: (metadata: Metadata) => boolean
  preconditions?: Preconditions
  restore?: boolean
  overwrite?: boolean
}

export type Decision =
  | { action: 'skip'; status: 'stale' | 'unchanged' }
  /** `unchanged` when it only names the regions that the document was in anyway, or deletes an unknown id. */
  | { action: 'commit'; head: Head; status: 'applied' | 'unchanged' }
  /** The change committed before a crash, and may not have been published. */
  | { action: 'republish'; head: Head; status: 'applied' }

/** Versions may pass 2^53, as a database's log positions do. */
function compareVersions(a: Version, b: Version): number {
  return Math.sign(Number(BigInt(a) - BigInt(b)))
}

function regionsFor(change: Upsert, head: Head | null, rules: DecisionRules): AllowedRegions {
  if (change.regions === undefined) {
    if (head?.document) return head.regions
    return rules.tenantIsConfined && !rules.restore ? [...rules.tenantRegions] : null
  }
  const refused = change.regions.find((region) => !rules.tenantRegions.includes(region))
  if (refused === undefined || rules.restore) return [...new Set(change.regions)].sort()
  const fault = rules.fleetRegions.includes(refused) ? "is not one of the tenant's" : 'does not exist'
  const detail = `"regions": "${refused.slice(0, 100)}" ${fault}; choose from ${rules.tenantRegions.join(', ')}.`
  throw new NearsideError('unknown_region', detail)
}

function documentOf(change: Upsert, stored: HeadDocument | null): HeadDocument {
  // An edited row stays its file's, or the file's next ACL or delete would miss it.
  const upload = stored?.source?.startsWith(uploadSource()) ? stored.source : undefined
  const { text, title, url, source = upload, format = 'text', metadata = {} } = change
  const document = { content: contentOf({ text, format, title }), format, title, url, source, metadata }
  // As it will be read back, so that the two compare equal: no `undefined`, and no -0.
  return JSON.parse(JSON.stringify(document))
}

function requirePreconditions(head: Head | null, { ifMatch, ifNoneMatch }: Preconditions = {}): void {
  const position = head?.document ? head.position : null
  const isAmong = (wanted: '*' | Position[]): boolean =>
    position !== null && (wanted === '*' || wanted.includes(position))
  if (ifMatch !== undefined && !isAmong(ifMatch)) {
    const fault = position === null ? 'has been deleted, or never existed' : 'has changed since it was read'
    throw new NearsideError('precondition_failed', `The document ${fault} (If-Match). Nothing was written.`)
  }
  if (ifNoneMatch !== undefined && isAmong(ifNoneMatch)) {
    throw new NearsideError(
      'precondition_failed',
      'The document exists (If-None-Match). Nothing was written.',
    )
  }
}

/** What a change at `position` does to a document's head. Throws when the change must be rejected. */
export function decide(
  change: Change,
  position: Position,
  head: Head | null,
  rules: DecisionRules,
): Decision {
  if (head !== null && head.position > position) return { action: 'skip', status: 'stale' }
  if (head?.position === position) return { action: 'republish', head, status: 'applied' }
  requirePreconditions(head, rules.preconditions)
  const stored = head?.document ?? null
  if (rules.onlyIf && !(stored && rules.onlyIf(stored.metadata)))
    return { action: 'skip', status: 'unchanged' }

  const document = change.op === 'upsert' ? documentOf(change, stored) : null
  const regions = change.op === 'upsert' ? regionsFor(change, head, rules) : []
  const storedVersion = head?.version ?? null
  if (
    change.version !== undefined &&
    storedVersion !== null &&
    compareVersions(change.version, storedVersion) < 0
  ) {
    return { action: 'skip', status: 'stale' }
  }
  // A version is never taken away, so a backup that has none is from before the stored one.
  if (rules.restore && change.version === undefined && storedVersion !== null)
    return { action: 'skip', status: 'stale' }
  const newer =
    change.version !== undefined &&
    (storedVersion === null || compareVersions(change.version, storedVersion) > 0)
  const storedRegions = head === null ? [] : head.regions
  const same =
    !newer &&
    isDeepStrictEqual(
      [document, regions ?? rules.tenantRegions],
      [stored, storedRegions ?? rules.tenantRegions],
    )
  // Deleting an unknown id is remembered: a backup that is restored later may hold that document.
  if (head !== null && same && isDeepStrictEqual(regions, storedRegions))
    return { action: 'skip', status: 'unchanged' }
  // Only a version can show that a backup's document is newer than a stored edit or delete.
  if (rules.restore && !rules.overwrite && head !== null && !(newer && storedVersion !== null))
    return { action: 'skip', status: same ? 'unchanged' : 'stale' }
  if (!same && !newer && change.version !== undefined && !rules.restore) {
    const detail = `"version" ${change.version} is already stored, with other content; send a higher one.`
    throw new NearsideError('version_conflict', detail)
  }
  const previous = head &&
    stored && {
      content: stored.content,
      regions: head.regions,
      fieldBytes: fieldBytesOf(head.id, stored.metadata),
    }
  const version = change.version ?? storedVersion
  const status = same ? 'unchanged' : 'applied'
  return { action: 'commit', status, head: { id: change.id, position, version, regions, document, previous } }
}
