import type { HeadFields } from '../../shared/replication/log-entry.ts'
import { TEXT_FORMATS } from '../../shared/wire/chunk.ts'
import type { Position } from '../../shared/wire/position.ts'
import { contentOf } from '../embedding/body-builder.ts'
import type { Bodies, BodyNamespace } from '../stores/bodies.ts'
import type { Head } from '../stores/heads.ts'
import type { WrongHead } from './comparison.ts'

/** The first release's logs hold no head, so the format is told from the digest that the body is stored under. */
async function guessFields(
  bodies: Bodies,
  namespace: BodyNamespace,
  { id, stored, upsert, regions }: WrongHead,
): Promise<HeadFields> {
  const { content = 'lost', text = '' } = (await bodies.newestOf(namespace, id)) ?? {}
  const title = upsert?.fields.title
  const format = TEXT_FORMATS.find((each) => contentOf({ text, title, format: each }) === content) ?? 'text'
  return { content, format, source: stored?.value.document?.source, regions }
}

/** The head that the logs imply. Its position is theirs, so that no change which they hold is applied again. */
export async function rebuiltHead(
  bodies: Bodies,
  namespace: BodyNamespace,
  wrong: WrongHead,
  position: Position,
): Promise<Head> {
  const { id, stored, upsert, deleteVersion, regions } = wrong
  const base = { id, position, previous: null }
  if (upsert !== null) {
    const { version, ...fields } = upsert.fields
    const { regions: allowed, ...rest } = upsert.head ?? (await guessFields(bodies, namespace, wrong))
    return { ...base, version, regions: allowed, document: { ...rest, ...fields } }
  }
  if (stored !== null && regions.length > 0) return { ...stored.value, ...base, regions }
  return { ...base, version: deleteVersion ?? stored?.value.version ?? null, regions: [], document: null }
}
