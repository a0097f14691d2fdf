import { analyse, LINK_MARK, type Token, type TokenKind } from './analyser.ts'
import { shorterStems } from './english.ts'
import { fold } from './fold.ts'

/** Terms that BM25 scores as one. */
export interface Clause {
  terms: string[]
  /** Every term that starts with this belongs too. */
  prefix?: string
  weight: number
  /** Whether a match counts as much in a long chunk as in a short one. */
  ignoresLength?: boolean
  /** Whether a chunk can match the query in full without it. */
  isBonus?: boolean
}

/** In prose, "well-known" and "well known" mean the same, so a compound adds little to its words. */
const WEIGHTS: Record<TokenKind, number> = { word: 1, stop: 1, compound: 0.25, link: 0.25, character: 0.3 }

/**
 * An identifier's pieces share a weight of 1, and repeats can raise a score by at most BM25's `k1 + 1`, or 2.2.
 * No piece is rarer than the whole, so one exact match beats any number of near ones.
 */
const IDENTIFIER_WEIGHT = 2.25

/** Spellings that prose does not use: `a_b`, `a::b`, `a@b`, `C++`, `F#`, `fs.read`, `v1.2`, `1.2.3`, `CVE-2024-1`. */
const IDENTIFIER = /[_@+#]|::|\p{L}{2}\.\p{L}{2}|\p{L}\d+\.\d|\d[-./:]\w+[-./:]\w|[-./:]\w*\d[-./:]\w/u

/** The share of an unfinished word's weight that goes to its completions. The word as typed gets both shares. */
const COMPLETION_SHARE = 0.7

/** What a query looks for. With `prefix`, a word that reaches the end of the text may be unfinished. */
export function parseKeywordQuery(text: string, { prefix = false }: { prefix?: boolean } = {}): Clause[] {
  const tokens = analyse(text)
  const onlyStopWords = tokens.every((token) => token.kind === 'stop')

  const clauses = new Map<string, Clause>()
  const completions: Clause[] = []
  for (const [token, clause] of weighTokens(tokens, !/\s/.test(text.trim()))) {
    if (prefix && token.end === text.length) {
      const typed = fold(text.slice(token.start, token.end))
      const weight = clause.weight * COMPLETION_SHARE
      completions.push({ ...clause, terms: shorterStems(typed), prefix: typed, weight })
      clause.weight -= weight
      clause.isBonus = true
    }
    if (token.kind === 'stop' && !onlyStopWords) continue
    const key = clause.terms.join(' ')
    if (clause.weight > (clauses.get(key)?.weight ?? 0)) clauses.set(key, clause)
  }
  return [...clauses.values(), ...completions]
}

/** A compound that is the whole query is taken for an identifier however it is spelt, as in `max-age`. */
function weighTokens(tokens: readonly Token[], isOneWord: boolean): [Token, Clause][] {
  const weighed: [Token, Clause][] = []
  for (const token of tokens) {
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
