import { analyse, LINK_MARK, type Token, type TokenKind } from './analyser.ts'
import { backwards, COMPOUND_CHARS_MIN, MARKS } from './chunk-terms.ts'
import { shorterStems, stemWord } from './english.ts'
import { fold } from './fold.ts'
import { detectLanguage, ENGLISH, joinsWords, languageOfWord, stemIn } from './languages.ts'

/** Terms that BM25 scores as one. */
export interface Clause {
  terms: string[]
  /** Every term that starts with one of these belongs too. */
  prefixes?: string[]
  weight: number
  /** Whether a match counts as much in a long chunk as in a short one. */
  ignoresLength?: boolean
  /** Whether a chunk can match the query in full without it. */
  isBonus?: boolean
}

/** In prose, "well-known" and "well known" mean the same, so a compound adds little to its words. */
const WEIGHTS: Record<TokenKind, number> = {
  word: 1,
  stop: 1,
  compound: 0.25,
  link: 0.25,
  character: 0.3,
  part: 0.5,
  joined: 0,
}

/**
 * An identifier's pieces share a weight of 1, and repeats can raise a score by at most BM25's `k1 + 1`, or 2.2.
 * No piece is rarer than the whole, so one exact match beats any number of near ones.
 */
const IDENTIFIER_WEIGHT = 2.25

/** Spellings that prose does not use: `a_b`, `a::b`, `a@b`, `C++`, `F#`, `fs.read`, `v1.2`, `1.2.3`, `CVE-2024-1`. */
const IDENTIFIER = /[_@+#]|::|\p{L}{2}\.\p{L}{2}|\p{L}\d+\.\d|\d[-./:]\w+[-./:]\w|[-./:]\w*\d[-./:]\w/u

/** The share of an unfinished word's weight that goes to its completions. The word as typed gets both shares. */
const COMPLETION_SHARE = 0.7

/** Other languages' lists hold words such as "work" and "day", so their stop words are not dropped. */
const FOREIGN_STOP_WEIGHT = 0.2
/** The share of a word's weight that goes to the compounds which hold it. */
const COMPOUND_SHARE = 0.4
const COMPOUND_PART_CHARS_MIN = 4
/** In a longer query, two neighbours that happen to spell a word are chance. */
const SHORT_QUERY_WORDS = 3

export interface QueryOptions {
  /** Whether a word that reaches the end of the text may be unfinished. */
  prefix?: boolean
  /** The query's own. By default it is detected. */
  language?: string
  /** Those of the chunks. A word is looked for under its stem in each. */
  languages?: readonly string[]
  /** Further ways to say parts of the query. */
  synonyms?: readonly string[]
  /** Whether the index has any of these terms. */
  holds?(terms: readonly string[]): boolean
}

/** The terms under which a word may be stored. */
export function termsFor(word: string, languages: readonly string[]): string[] {
  const stems = /\d/.test(word)
    ? []
    : [ENGLISH, ...languages].flatMap((one) => stemIn(languageOfWord(word, one), word) ?? [])
  return [...new Set([stemWord(fold(word)).slice(0, 80), ...stems])]
}

/** What a query looks for. */
export function parseKeywordQuery(text: string, options: QueryOptions = {}): Clause[] {
  const {
    prefix = false,
    language = detectLanguage(text) ?? ENGLISH,
    languages = [language],
    synonyms = [],
  } = options
  // In a shouted sentence, "THE" is no acronym.
  const isShouted =
    !/\p{Ll}/u.test(text) &&
    text.split(/\s+/).length > SHORT_QUERY_WORDS &&
    text.length === text.toLowerCase().length
  const tokens = analyse(isShouted ? text.toLowerCase() : text, language)
  const words = tokens.filter(({ kind }) => kind === 'word' || kind === 'stop')
  const onlyStopWords = words.every(({ kind }) => kind === 'stop')
  const written = ({ start, end }: Token): string => text.slice(start, end)

  const clauses = new Map<string, Clause>()
  const add = (clause: Clause): void => {
    const key = [clause.terms, clause.prefixes].join(' ')
    if (clause.weight > (clauses.get(key)?.weight ?? 0)) clauses.set(key, clause)
  }
  for (const [token, clause] of weighTokens(tokens, !/\s/.test(text.trim()))) {
    const { kind, start, end } = token
    const isWord = kind === 'word' || kind === 'stop'
    const isAcronym = token.term !== token.term.toLowerCase()
    if (isWord && !isAcronym && token.term !== '') {
      const joined = tokens.filter(
        (other) => other.kind === 'joined' && other.start <= start && end <= other.end,
      )
      clause.terms = [
        ...new Set([token.term, ...termsFor(written(token), languages), ...joined.map(({ term }) => term)]),
      ]
    }
    if (prefix && end === text.length && kind !== 'part') {
      const typed = fold(written(token))
      const weight = clause.weight * COMPLETION_SHARE
      add({
        ...clause,
        terms: [...shorterStems(typed), ...(isWord ? clause.terms : [])].filter(
          (term) => !term.startsWith(typed),
        ),
        prefixes: [typed],
        weight,
      })
      Object.assign(clause, { weight: clause.weight - weight, isBonus: true })
    } else if (kind === 'word' && !isAcronym) {
      for (const other of compoundClauses(written(token), clause, languages, options.holds)) add(other)
    }
    if (kind === 'stop' && !onlyStopWords) {
      const isEnglish = languageOfWord(written(token), language) === ENGLISH
      if (isEnglish && words.length <= SHORT_QUERY_WORDS)
        add({ terms: [written(token).toUpperCase()], weight: 0.5, isBonus: true })
      if (isEnglish) continue
      clause.weight *= FOREIGN_STOP_WEIGHT
    }
    add(kind === 'part' ? { ...clause, isBonus: true } : clause)
  }
  if (words.length <= SHORT_QUERY_WORDS) {
    for (const [at, word] of words.slice(1).entries()) {
      if (text.slice(words[at].end, word.start) !== ' ') continue
      add({ terms: [stemWord(fold(written(words[at]) + written(word)))], weight: 0.5, isBonus: true })
    }
  }
  for (const synonym of synonyms) {
    const own = parseKeywordQuery(synonym, { language, languages })
    const total = own.reduce((sum, { weight, isBonus }) => sum + (isBonus ? 0 : weight), 0)
    for (const clause of own) add({ ...clause, weight: clause.weight / Math.max(1, total), isBonus: true })
  }
  return [...clauses.values()]
}

/**
 * Where words are run together: the compounds that begin or end with this word, and its own two parts.
 * It takes their share from `clause`. A word that finds nothing gets its compounds in any language.
 */
function compoundClauses(
  word: string,
  clause: Clause,
  languages: readonly string[],
  holds: QueryOptions['holds'],
): Clause[] {
  if (!/^\p{sc=Latin}+$/u.test(word) || word.length < COMPOUND_PART_CHARS_MIN) return []
  const language = languages.find(joinsWords)
  const stem = language && stemIn(language, word)
  if (!stem) {
    const isMissing = word.length > COMPOUND_PART_CHARS_MIN + 1 && holds?.(clause.terms) === false
    return isMissing ? [{ terms: [], prefixes: [fold(word)], weight: COMPOUND_SHARE, isBonus: true }] : []
  }
  const clauses: Clause[] = []
  if (stem.length >= COMPOUND_PART_CHARS_MIN) {
    const weight = clause.weight * COMPOUND_SHARE
    clauses.push({
      terms: clause.terms.filter((term) => !term.startsWith(stem)),
      prefixes: [stem, MARKS.ending + backwards(stem)],
      weight,
    })
    clause.weight -= weight
  }
  for (
    let cut = word.length - COMPOUND_PART_CHARS_MIN;
    holds && word.length > COMPOUND_CHARS_MIN && cut >= COMPOUND_PART_CHARS_MIN;
    cut--
  ) {
    const parts = [word.slice(0, cut).replace(/s$/, ''), word.slice(cut)].map((part) =>
      termsFor(part, [language]),
    )
    if (parts.every(holds))
      return [...clauses, ...parts.map((terms) => ({ terms, weight: COMPOUND_SHARE, isBonus: true }))]
  }
  return clauses
}

/** A compound that is the whole query is taken for an identifier however it is spelt, as in `max-age`. */
function weighTokens(tokens: readonly Token[], isOneWord: boolean): [Token, Clause][] {
  const weighed: [Token, Clause][] = []
  for (const token of tokens.filter(({ kind }) => kind !== 'joined')) {
    const { term, kind, start } = token
    const isJoined = kind === 'compound' || kind === 'link'
    const bare = kind === 'link' && term.endsWith(LINK_MARK) ? term.slice(0, -1) : term
    weighed.push([token, { terms: isJoined ? [bare, bare + LINK_MARK] : [term], weight: WEIGHTS[kind] }])
    if (kind !== 'compound' || !(isOneWord || IDENTIFIER.test(term))) continue

    const pieces = weighed.slice(weighed.findLastIndex(([earlier]) => earlier.start < start) + 1)
    for (const [, piece] of pieces) piece.weight = 1 / pieces.length
    weighed.push([token, { terms: [term], weight: IDENTIFIER_WEIGHT, ignoresLength: true, isBonus: true }])
  }
  return weighed
}
