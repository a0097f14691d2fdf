import type { Synonyms } from '../../wire/search.ts'
import { stemWord } from './english.ts'
import { fold } from './fold.ts'

const ADDED_MAX = 20
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/u

const spelt = new WeakMap<Synonyms, string[][]>()

/** Words between spaces, so that one text holds another only as whole words. Some scripts have no such edges. */
export function wordsOf(text: string, eachWord: (word: string) => string = (word) => word): string {
  const words = (fold(text).match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).map(eachWord).join(' ')
  return UNSPACED.test(words)
    ? ` ${words} `.replace(new RegExp(UNSPACED, 'gu'), ' $& ').replace(/ +/g, ' ')
    : ` ${words} `
}

/** The other terms of each group that the query uses. */
export function synonymsIn(query: string, groups: Synonyms | undefined): string[] | undefined {
  if (groups === undefined) return undefined
  const spellings = spelt.get(groups) ?? groups.map((group) => group.map((term) => wordsOf(term, stemWord)))
  spelt.set(groups, spellings)
  const asked = wordsOf(query, stemWord)
  const isAsked = (spelling: string): boolean => spelling.trim() !== '' && asked.includes(spelling)
  const added = groups.flatMap((group, at) =>
    spellings[at].some(isAsked) ? group.filter((_, place) => !isAsked(spellings[at][place])) : [],
  )
  return added.length > 0 ? [...new Set(added)].slice(0, ADDED_MAX) : undefined
}

/** The query as a model is to read it. */
export function withSynonyms(query: string, synonyms: readonly string[] | undefined): string {
  return synonyms ? `${query} (${synonyms.join(', ')})` : query
}
