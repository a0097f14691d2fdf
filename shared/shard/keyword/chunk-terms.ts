/** All that the keyword index stores of a chunk: its tokens, and marked terms that no token can equal. */
import { analyse } from './analyser.ts'
import { fold } from './fold.ts'
import { detectLanguage, ENGLISH, joinsWords } from './languages.ts'

/**
 * Raise this with any change to the terms that a text gives. Version 2 has every term of version 1 and more, so a
 * chunk of version 1 is still found while it waits to be indexed again. It is known by its lack of a language.
 */
export const TERMS_VERSION = 2

export const MARKS = {
  language: '\x01',
  /** A page's whole title, on its first chunk. */
  title: '\x02',
  /** The heading right above a chunk. */
  heading: '\x03',
  /** A word as it was written, once for each document. Typos are corrected to these. */
  spelling: '\x04',
  /** A long stem backwards, so that a compound is found by its last part. */
  ending: '\x05',
}

export const SPELT_WORD = /^[\p{L}\p{M}]{3,24}$/u
export const COMPOUND_CHARS_MIN = 7
const NAME_CHARS_MAX = 80
/** As in "Routing | Acme docs". */
const TITLE_SEPARATOR = / [|·•–—-] /

export interface KeywordText {
  /** What the chunk is found by. The index keeps its terms, not the text. */
  text: string
  /** The page's title, for its first chunk only. */
  title?: string
  heading?: string
  /** An ISO 639-1 code. By default it is detected. */
  language?: string
}

/** A title or a query, less its case, accents and punctuation. */
export function nameOf(text: string): string {
  return (fold(text.slice(0, 4 * NAME_CHARS_MAX)).match(/[\p{L}\p{M}\p{N}]+[+#]*/gu) ?? [])
    .join(' ')
    .slice(0, NAME_CHARS_MAX)
}

export const backwards = (term: string): string => [...term].reverse().join('')

/** `spelt` holds the words that earlier chunks of the document had, and gains this one's. */
export function termsOf(chunk: KeywordText, spelt: Set<string>): { terms: string[]; length: number } {
  const { text, title, heading } = chunk
  // A site's template often declares English whatever its pages are in.
  const language =
    (chunk.language === ENGLISH ? undefined : chunk.language) ?? detectLanguage(text) ?? ENGLISH
  const terms = [MARKS.language + language]
  let length = 0
  for (const { term, plain, kind, start, end } of analyse(text, language)) {
    terms.push(term)
    if (plain !== undefined) terms.push(plain)
    if (kind === 'word') length += 1
    if (kind !== 'word' && kind !== 'stop') continue
    if (joinsWords(language) && term.length >= COMPOUND_CHARS_MIN) terms.push(MARKS.ending + backwards(term))
    const word = text.slice(start, end).toLowerCase()
    if (!spelt.has(word) && SPELT_WORD.test(word) && spelt.add(word))
      terms.push(MARKS.spelling + word.normalize('NFC'))
  }
  const titles = title === undefined ? [] : [title, title.split(TITLE_SEPARATOR)[0]]
  for (const name of new Set(titles.map(nameOf))) terms.push(MARKS.title + name)
  if (heading !== undefined) terms.push(MARKS.heading + nameOf(heading))
  return { terms, length: Math.max(1, length) }
}
