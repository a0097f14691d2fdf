import { analyse, type Token, type TokenKind } from './analyser.ts'
import { shorterStems } from './english.ts'
import { fold } from './fold.ts'

/** Terms that BM25 scores as one. */
export interface Clause {
  terms: string[]
  /** Every term that starts with this belongs too. */
  prefix?: string
  weight: number
}

const WEIGHTS: Record<TokenKind, number> = { word: 1, stop: 1, compound: 1, character: 0.3 }

/** The share of an unfinished word's weight that goes to its completions. The word as typed gets both shares. */
const COMPLETION_SHARE = 0.7

/** What a query looks for. With `prefix`, a word that reaches the end of the text may be unfinished. */
export function parseKeywordQuery(text: string, { prefix = false }: { prefix?: boolean } = {}): Clause[] {
  const tokens = analyse(text)
  const isUnfinished = (token: Token): boolean => prefix && token.end === text.length
  const onlyStopWords = tokens.every((token) => token.kind === 'stop')

  const clauses = new Map<string, Clause>()
  const completions: Clause[] = []
  for (const token of tokens) {
    let weight = WEIGHTS[token.kind]
    if (isUnfinished(token)) {
      const typed = fold(text.slice(token.start, token.end))
      completions.push({ terms: shorterStems(typed), prefix: typed, weight: weight * COMPLETION_SHARE })
      weight *= 1 - COMPLETION_SHARE
    }
    if (token.kind === 'stop' && !onlyStopWords) continue
    if (!clauses.has(token.term)) clauses.set(token.term, { terms: [token.term], weight })
  }
  return [...clauses.values(), ...completions]
}
