import { LRUCache } from 'lru-cache'
import { LanguageTally } from '../documents/language-tally.ts'
import { findPreset, multilingualAdvice } from '../node/models/presets.ts'
import type { Generation } from '../shared/wire/descriptor.ts'
import { getDocument, listDocuments } from './documents.ts'
import type { Core } from './stores/core.ts'

const SAMPLED_DOCUMENTS = 7

/** By generation. The status is polled, and a tenant's language seldom changes. */
const verdicts = new LRUCache<string, boolean>({ max: 10_000, ttl: 10 * 60_000 })

/** For a tenant whose model cannot read most of its documents. */
export async function languageAdvice(
  core: Core,
  tenant: string,
  { id, model }: Generation,
): Promise<string | undefined> {
  if (!findPreset(model.name)?.englishOnly) return undefined
  let isUnread = verdicts.get(id)
  if (isUnread === undefined) {
    const tally = new LanguageTally()
    const { documents } = await listDocuments(core, tenant, { limit: SAMPLED_DOCUMENTS })
    // Damage is reported elsewhere in the status.
    for (const one of documents)
      tally.add((await getDocument(core, tenant, one.id).catch(() => null)) ?? { text: '' })
    isUnread = tally.isMostlyNotEnglish
    if (documents.length === SAMPLED_DOCUMENTS) verdicts.set(id, isUnread)
  }
  return isUnread ? multilingualAdvice(tenant) : undefined
}
