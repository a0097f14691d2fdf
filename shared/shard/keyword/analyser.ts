import { isStopWord, stemWord } from './english.ts'
import { fold } from './fold.ts'
import { ENGLISH, isStopWordIn, languageOfWord, stemIn } from './languages.ts'

/**
 * - `word`: folded and stemmed; or two neighbouring characters of a script that has no spaces.
 * - `stop`: a word too common to tell passages apart.
 * - `compound`: words joined by punctuation, as in `ERR_CONN_42`, unstemmed. It overlaps their own tokens.
 * - `link`: two neighbouring words of a longer compound, so that `v1.2.3` is found in `app-v1.2.3.zip`.
 * - `character`: one Han or Hangul character of a longer run, which may be a word by itself.
 * - `part`: a piece of a word, as `access` is of `refreshAccessToken` and `16` of `16GB`.
 * - `joined`: a short compound without its punctuation, as in `wifi` and `12500`.
 */
export type TokenKind = 'word' | 'stop' | 'compound' | 'link' | 'character' | 'part' | 'joined'

export interface Token {
  term: string
  /** Where `term` is a stem of another language than English: the word as English rules would have it. */
  plain?: string
  kind: TokenKind
  /** UTF-16 offsets into the analysed text. */
  start: number
  end: number
}

/** Ends a link's term, which tells the `v1.2` inside `v1.2.3` from `v1.2` itself. */
export const LINK_MARK = '*'

/** Holds a SHA-256 in hex. Longer terms are cut, in texts and queries alike. */
const TERM_CHARS_MAX = 80

const UNSPACED_SCRIPTS = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
// With kana's long-vowel and voicing signs, which belong to no one script.
const UNSPACED = `[[${UNSPACED_SCRIPTS.map((name) => `\\p{sc=${name}}`).join('')}ーｰﾞﾟ]&&[\\p{L}\\p{Nl}]]`
const LETTER = `[[\\p{L}\\p{N}]--${UNSPACED}]`
/** Marks, soft hyphens and joiners continue a word. */
const INNER = '[\\p{M}\\u00ad\\u200c\\u200d\\u2060]'
/** The end of "Levi's" or "don't", which is skipped. */
const CLITIC = `['’](?:[sStTdDmM]|re|ve|ll)(?!${LETTER})`
// The bounds keep the matcher's stack small; a longer run goes on in the next match.
const RUN = new RegExp(
  `(${LETTER}[${LETTER}${INNER}]{0,999})(?:${CLITIC})?|(${UNSPACED}[${UNSPACED}\\p{M}]{0,9999})|\\p{Emoji_Presentation}`,
  'gv',
)

/** A syllable spelt in Hangul jamo, or any character with its marks. */
const CHARACTER = /[\u1100-\u115f]+[\u1160-\u11ff]*|.[\p{M}ﾞﾟ]*/gu
const WORD_LIKE_CHARACTER = /^[\p{sc=Han}\p{sc=Hangul}]/u
const CONNECTOR = /^(?:[-_./:@\u2010\u2011]|__|::|--|->)$/
/** As in C++ and F#. */
const NAME_SUFFIX = /(?:\+\+|#)(?![\p{L}\p{N}])/uy

/** Where case changes, or letters meet digits. */
const PART = /\p{Lu}+s?(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|\p{N}+/gu
const HAS_PARTS = /[\p{L}\p{N}]\p{Lu}\p{Ll}|\p{Ll}\p{Lu}|\p{L}\p{N}|\p{N}\p{L}/u
const ONE_PART = /^[A-Za-z][a-z]*$/
/** A word of more is a hash or a key. */
const PARTS_MAX = 8
const JOINED_WORDS_MAX = 3
const JOINABLE = /^\p{L}[\p{L}\p{M}]*(?:[-._\u2010\u2011][\p{L}\p{M}\p{N}]+)+$/u
/** As in 12,500, 12.500, 12'500 and, with a space of any kind, 12 500. */
const GROUPED_NUMBER = /(?<![\d.,])\d{1,3}([,.'’ \u00a0\u2009\u202f])\d{3}(?:\1\d{3})*(?!\d)/g

type Emit = (term: string, kind: TokenKind, start: number, end: number) => void

/** The terms of a text, as the keyword index stores them. Words come in order, and compounds after their words. */
export function analyse(text: string, language = ENGLISH): Token[] {
  const tokens: Token[] = []
  const emit: Emit = (term, kind, start, end) => {
    if (term !== '') tokens.push({ term: term.slice(0, TERM_CHARS_MAX), kind, start, end })
  }

  const joinedStarts: number[] = []
  const joinedEnds: number[] = []
  let joinedCount = 0
  const endCompound = (): void => {
    for (let last = 1; joinedCount > 2 && last < joinedCount; last++) {
      const [start, end] = [joinedStarts[last - 1], joinedEnds[last]]
      emit(fold(text.slice(start, end)) + LINK_MARK, 'link', start, end)
    }
    if (joinedCount > 1) {
      const [start, end] = [joinedStarts[0], joinedEnds[joinedCount - 1]]
      const compound = fold(text.slice(start, end))
      emit(compound, 'compound', start, end)
      if (joinedCount <= JOINED_WORDS_MAX && JOINABLE.test(compound))
        emit(stemWord(compound.replace(/[-._]/g, '')), 'joined', start, end)
    }
    joinedCount = 0
  }

  RUN.lastIndex = 0
  for (let match = RUN.exec(text); match !== null; match = RUN.exec(text)) {
    const start = match.index
    const word = match[1]
    if (word === undefined) {
      endCompound()
      if (match[2] === undefined) emit(match[0], 'word', start, start + match[0].length)
      else analyseUnspaced(match[2], start, emit)
      continue
    }

    const end = start + word.length
    if (joinedCount > 0 && !isConnector(text, joinedEnds[joinedCount - 1], start)) endCompound()
    joinedStarts[joinedCount] = start
    joinedEnds[joinedCount++] = end
    const folded = fold(word)
    if (folded !== '') tokens.push(wordToken(word, folded, language, start))
    if (!ONE_PART.test(word) && HAS_PARTS.test(word)) analyseParts(word, start, emit)

    NAME_SUFFIX.lastIndex = end
    const suffix = word.length <= 2 && NAME_SUFFIX.exec(text)?.[0]
    if (suffix) emit(folded + suffix, 'compound', start, end + suffix.length)
  }
  endCompound()
  for (const { 0: number, index } of text.matchAll(GROUPED_NUMBER)) {
    emit(number.replace(/\D/g, ''), 'joined', index, index + number.length)
  }
  return tokens
}

function wordToken(word: string, folded: string, language: string, start: number): Token {
  const end = start + word.length
  const plain = stemWord(folded).slice(0, TERM_CHARS_MAX)
  // "IT" and "WHO" are no stop words. Every other term is in lower case.
  if (isStopWord(folded) && word.length > 1 && word === folded.toUpperCase())
    return { term: word, plain, kind: 'word', start, end }
  const own = language === ENGLISH && word.charCodeAt(0) < 128 ? ENGLISH : languageOfWord(word, language)
  const kind = (own === ENGLISH ? isStopWord(folded) : isStopWordIn(own, word)) ? 'stop' : 'word'
  const term =
    own === ENGLISH || word.length > TERM_CHARS_MAX || /\d/.test(word) ? plain : (stemIn(own, word) ?? plain)
  return { term, plain: term === plain ? undefined : plain, kind, start, end }
}

function analyseParts(word: string, offset: number, emit: Emit): void {
  const parts = [...word.matchAll(PART)]
  if (parts.length < 2 || parts.length > PARTS_MAX) return
  for (const { 0: part, index } of parts) {
    if (part.length > 1 || /\d/.test(part))
      emit(stemWord(fold(part)), 'part', offset + index, offset + index + part.length)
  }
}

function isConnector(text: string, start: number, end: number): boolean {
  return end - start <= 2 && text[start] !== ' ' && CONNECTOR.test(text.slice(start, end))
}

/** Overlapping pairs find any word of two or more characters with no dictionary, so every runtime agrees. */
function analyseUnspaced(run: string, offset: number, emit: Emit): void {
  let previous: { term: string; start: number } | undefined
  for (const { 0: character, index } of run.matchAll(CHARACTER)) {
    const term = fold(character)
    const start = offset + index
    const end = start + character.length
    if (character.length === run.length) emit(term, 'word', start, end)
    else if (WORD_LIKE_CHARACTER.test(term)) emit(term, 'character', start, end)
    if (previous) emit(previous.term + term, 'word', previous.start, end)
    previous = { term, start }
  }
}
