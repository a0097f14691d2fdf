import { thresholdsFor } from '../../shared/answer/relevance.ts'
import { knowsWord } from '../../shared/model/reading.ts'
import type { TenantIndex } from '../runtime/retriever.ts'
import type { RequestContext } from './context.ts'

/** Of a full match: about one rare word in four. */
const KEYWORD_SHARE_MIN = 0.25
const ABOVE_ANY_COSINE = 2

/**
 * What a hit must score in either leg for `relevantOnly`. A cosine counts only for a query with a real word in it:
 * gibberish is near whatever else is gibberish.
 */
export function relevanceFloors(
  { edge }: RequestContext,
  { query, index, multilingual }: { query: string; index?: TenantIndex; multilingual?: boolean },
): Record<'vector' | 'keyword', number> {
  const tokenizer = index?.model && edge.models.loaded(index.model.fingerprint)?.tokenizer
  const words = query.match(/[\p{L}\p{M}]{3,}/gu) ?? []
  const hasMeaning =
    !tokenizer ||
    words.length === 0 ||
    words.some((word) => knowsWord(tokenizer, word) || /[^\0-~]/.test(word))
  const { similarity } = thresholdsFor(edge.settings.answer, multilingual)
  return { vector: hasMeaning ? similarity : ABOVE_ANY_COSINE, keyword: KEYWORD_SHARE_MIN }
}
