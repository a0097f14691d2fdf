import { analyse } from '../../shard/keyword/analyser.ts'

/** The words of a text that say what it is about, as the keyword index spells them. */
export function contentTerms(text: string, language?: string): Set<string> {
  const terms = new Set<string>()
  for (const { term, kind } of analyse(text, language)) {
    if (kind !== 'stop' && kind !== 'joined') terms.add(term)
  }
  return terms
}
