/** Typos: which words of a query may be slips, and what the shards' suggestions make of them. */
import { analyse } from './analyser.ts'

/** What a shard says of a word that it does not hold, among the documents that the filter allows. */
export interface UnknownWord {
  word: string
  suggestions: Array<{ word: string; edits: number; documents: number }>
}

/** All in lower case, or with a capital first. Anything else is an acronym, a number or an identifier. */
const PROSE_WORD = /^\p{L}[\p{Ll}\p{Lo}\p{M}]{3,23}$/u
/** A query with more unknown words is in another language, not mistyped. */
const CHECKED_WORDS_MAX = 8
export const PHRASE = /["“”„«»]([^"“”„«»]+)["“”„«»]/g

export const editsAllowed = (word: string): number => (word.length >= 8 ? 2 : 1)

/** Words that stand alone, outside quotes and backticks. */
function proseWords(query: string): Array<{ start: number; end: number; word: string }> {
  const exact = [...query.matchAll(PHRASE), ...query.matchAll(/`[^`]+`|\S*[_./:@\\]\p{L}\S*|--\S+/gu)]
  return analyse(query).flatMap(({ kind, start, end }) => {
    const written = query.slice(start, end)
    const isExact = exact.some(({ index, 0: text }) => index <= start && end <= index + text.length)
    return kind === 'word' && !isExact && PROSE_WORD.test(written)
      ? { start, end, word: written.toLowerCase().normalize('NFC') }
      : []
  })
}

/** `isWord` spares real words, which a search by meaning needs most where the documents lack them. */
export function wordsToCheck(query: string, isWord: (word: string) => boolean = () => false): string[] {
  return [...new Set(proseWords(query).map(({ word }) => word))]
    .filter((word) => !isWord(word))
    .slice(0, CHECKED_WORDS_MAX)
}

/** For each word that no shard holds: the suggestion with the fewest edits, and then the most documents. */
export function chooseCorrections(byShard: ReadonlyArray<readonly UnknownWord[]>): Array<[string, string]> {
  return (byShard[0] ?? []).flatMap(({ word }): Array<[string, string]> => {
    const reports = byShard.flatMap((words) => words.filter((unknown) => unknown.word === word))
    if (reports.length < byShard.length) return []
    const all = reports.flatMap(({ suggestions }) => suggestions)
    const documentsOf = (one: string): number =>
      all.reduce((sum, other) => sum + (other.word === one ? other.documents : 0), 0)
    const [best] = all.sort(
      (a, b) => a.edits - b.edits || documentsOf(b.word) - documentsOf(a.word) || (a.word < b.word ? -1 : 1),
    )
    return best ? [[word, best.word]] : []
  })
}

export function corrected(query: string, corrections: ReadonlyArray<[string, string]>): string {
  const rights = new Map(corrections)
  return proseWords(query).reduceRight((text, { start, end, word }) => {
    const right = rights.get(word)
    if (right === undefined) return text
    const first = query[start] === word[0] ? right[0] : right[0].toUpperCase()
    return text.slice(0, start) + first + right.slice(1) + text.slice(end)
  }, query)
}
