import type { Dictionary } from '../postings/dictionary.ts'
import { InvertedIndex } from '../postings/inverted-index.ts'
import { decode, decodeAll, decoded, type PostingList, visibleCountOf } from '../postings/posting-list.ts'
import { Bm25Search } from './bm25.ts'
import { type KeywordText, MARKS, nameOf, TERMS_VERSION, termsOf } from './chunk-terms.ts'
import { fold } from './fold.ts'
import { parseKeywordQuery, type QueryOptions, termsFor } from './keyword-query.ts'
import { detectLanguage, ENGLISH, joinsWords, languageOfWord, OTHER } from './languages.ts'
import { nearWords } from './near-words.ts'
import type { HitLimits, KeywordHit } from './top-hits.ts'
import { editsAllowed, type UnknownWord } from './typos.ts'

export type { KeywordHit }

export interface KeywordSearchOptions extends HitLimits, Pick<QueryOptions, 'prefix' | 'synonyms'> {
  /** Told of every chunk that matches, allowed or not. Nothing is then skipped. */
  onMatch?(slot: number): void
}

/** What a chunk gains, in full matches, when the query is its page's title, the start of that, or its heading. */
const REWARDS = { title: 1.5, titleStart: 0.75, heading: 0.5 }
/** Each language costs a query a stem and a lookup for every word. Rarer ones are used only if the query is in them. */
const LANGUAGE_SHARE_MIN = 0.01
const SUGGESTIONS_MAX = 5

/** The visible slots of a list. */
function slotsOf(list: PostingList): number[] {
  const { roster } = list.segment
  return Array.from(decoded.ordinals.subarray(0, decodeAll(list)), (ordinal) => roster[ordinal]).filter(
    (slot) => slot >= 0,
  )
}

function hasAllowed(list: PostingList, allows: HitLimits['allows']): boolean {
  const { roster } = list.segment
  const isAllowed = (ordinal: number): boolean => roster[ordinal] >= 0 && (!allows || allows(roster[ordinal]))
  // The first posting usually tells.
  decode(list, list.start, 0, 1)
  return isAllowed(decoded.ordinals[0]) || decoded.ordinals.subarray(0, decodeAll(list)).some(isAllowed)
}

/**
 * BM25 over chunks, by their slot numbers. Its statistics count exactly the visible chunks, so a score does not
 * depend on what was removed, what is still unseen, or how far merging has got.
 */
export class KeywordIndex {
  readonly #postings = new InvertedIndex({ name: 'keyword index', termsVersion: TERMS_VERSION })
  /** The visible chunks of each language, commonest first. Any write forgets it. */
  #languages: Array<[string, number]> | undefined

  get bytes(): number {
    return this.#postings.bytes
  }

  /** Replaces whatever the slot held. A chunk that is not `visible` waits for `show`. See `termsOf` for `spelt`. */
  add(slot: number, chunk: string | KeywordText, { visible = true, spelt = new Set<string>() } = {}): void {
    const { terms, length } = termsOf(typeof chunk === 'string' ? { text: chunk } : chunk, spelt)
    this.#postings.add(slot, terms, { length, visible })
    this.#languages = undefined
  }

  show(slot: number): void {
    this.#postings.show(slot)
    this.#languages = undefined
  }

  /** The slot may be used again at once. */
  remove(slot: number): void {
    this.#postings.remove(slot)
    this.#languages = undefined
  }

  /** The slots that an earlier version of the terms made. */
  outdated(): number[] {
    if (this.#languageCounts().reduce((sum, [, count]) => sum + count, 0) === this.#postings.visibleCount)
      return []
    const current = new Set(
      this.#postings
        .dictionary()
        .listsOf({ prefixes: [MARKS.language] })
        .flatMap(slotsOf),
    )
    const slots: number[] = []
    this.#postings.forEachVisible((slot) => current.has(slot) || slots.push(slot))
    return slots
  }

  /** A query's language: what its words show or, where they do not tell, that of most chunks in its script. */
  languageOf(text: string): string {
    const [commonest] = this.#languageCounts()[0] ?? [ENGLISH]
    return (
      detectLanguage(text) ??
      (languageOfWord('a', commonest) === commonest || commonest === OTHER ? commonest : ENGLISH)
    )
  }

  /**
   * The chunks that hold any of the query's terms, best first. A score is BM25 divided by par, which is what a chunk
   * of average length gets for holding every term once. So it tells, for any query, how much of it was matched.
   */
  search(
    text: string,
    { prefix, synonyms, onMatch, ...limits }: KeywordSearchOptions,
    language = this.languageOf(text),
  ): KeywordHit[] {
    const dictionary = this.#postings.dictionary()
    const holds = (terms: readonly string[]): boolean => this.#holds(dictionary, { terms })
    const search = new Bm25Search(this.#postings)
    for (const clause of parseKeywordQuery(text, {
      prefix,
      synonyms,
      language,
      languages: this.#languagesFor(language),
      holds,
    })) {
      search.add(dictionary.listsOf(clause), clause)
    }
    const name = nameOf(text)
    search.reward(dictionary.listsOf({ terms: [MARKS.title + name] }), REWARDS.title)
    search.reward(dictionary.listsOf({ terms: [MARKS.heading + name] }), REWARDS.heading)
    if (prefix && name.length > 1)
      search.reward(dictionary.listsOf({ prefixes: [MARKS.title + name] }), REWARDS.titleStart)
    const hits = search.best(limits, onMatch)
    for (const hit of hits) hit.score /= search.par
    return hits
  }

  /** Those of `words` that no allowed chunk holds, with their nearest spellings. Nothing that `allows` hides shows. */
  unknownWords(
    words: readonly string[],
    language: string,
    unfinished: string | undefined,
    allows: HitLimits['allows'],
  ): UnknownWord[] {
    const dictionary = this.#postings.dictionary()
    const languages = this.#languagesFor(language)
    // A question in another language than the documents is not mistyped.
    if (!languages.includes(language)) return []
    return words.flatMap((word) => {
      const mayGoOn = word === unfinished || (word.length > 5 && languages.some(joinsWords))
      const prefixes = mayGoOn ? [fold(word), MARKS.spelling + word] : []
      if (this.#holds(dictionary, { terms: termsFor(word, languages), prefixes }, allows)) return []
      // A slip in the first letter and another besides would mean reading most of the dictionary.
      const near = this.#suggest(dictionary, word, 1, '', allows)
      const isOpen = near.length === 0 && editsAllowed(word) > 1
      return { word, suggestions: isOpen ? this.#suggest(dictionary, word, 2, word[0], allows) : near }
    })
  }

  /** Does one short slice of merging, and says whether there was any to do. */
  maintain(thorough = true): boolean {
    return this.#postings.maintain(thorough)
  }

  /** The index as it is at this call, in small pieces. No term of a removed chunk is in them. */
  serialize(): Iterable<Uint8Array> {
    return this.#postings.serialize()
  }

  /** Give a new index each piece of `serialize`, in order. */
  restore(piece: Uint8Array): void {
    this.#postings.restore(piece)
  }

  #holds(
    dictionary: Dictionary,
    clause: Parameters<Dictionary['listsOf']>[0],
    allows?: HitLimits['allows'],
  ): boolean {
    return dictionary.listsOf(clause).some((list) => hasAllowed(list, allows))
  }

  #suggest(
    dictionary: Dictionary,
    word: string,
    editsMax: number,
    start: string,
    allows: HitLimits['allows'],
  ): UnknownWord['suggestions'] {
    const found = new Map<string, UnknownWord['suggestions'][number]>()
    for (const segment of dictionary.segments) {
      for (const { list, edits } of nearWords(segment, word, editsMax, start)) {
        const before = found.get(list.term)?.documents ?? 0
        const documents = before + slotsOf(list).filter((slot) => !allows || allows(slot)).length
        if (documents > 0)
          found.set(list.term, { word: list.term.slice(MARKS.spelling.length), edits, documents })
      }
    }
    return [...found.values()].sort((a, b) => b.documents - a.documents).slice(0, SUGGESTIONS_MAX)
  }

  #languageCounts(): Array<[string, number]> {
    if (this.#languages === undefined) {
      const counts = new Map<string, number>()
      for (const list of this.#postings.dictionary().listsOf({ prefixes: [MARKS.language] })) {
        const language = list.term.slice(MARKS.language.length)
        counts.set(language, (counts.get(language) ?? 0) + visibleCountOf(list, this.#postings.lengths))
      }
      this.#languages = [...counts]
        .filter(([, count]) => count > 0)
        .sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))
    }
    return this.#languages
  }

  #languagesFor(own: string): string[] {
    const least = LANGUAGE_SHARE_MIN * this.#postings.visibleCount
    return this.#languageCounts().flatMap(([language, count]) =>
      count >= least || language === own ? language : [],
    )
  }
}
