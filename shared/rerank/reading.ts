import type { Passage } from '../wire/aggregator.ts'
import { type Piece, splitPieces } from './pieces.ts'
import { contentTerms } from './terms.ts'

export interface ReadPiece extends Piece {
  terms: ReadonlySet<string>
  /** The chance that this is the piece that answers, given that its passage does. They sum to 1. */
  share: number
}

export interface ReadPassage {
  text: string
  /** The title and headings, on one line. */
  label: string
  pieces: ReadPiece[]
  /** How much of the query the passage and its label hold, from 0 to 1, rare words counting more. */
  coverage: number
}

export const TUNE = { sharp: 7, carry: 0.25, label: 0.3, floor: 0.05, repeat: 0.5 }

const LABEL_CHARS_MAX = 160

export function labelOf({ title, headings = [] }: Pick<Passage, 'title' | 'headings'>): string {
  const parts = [title ?? '', ...headings.filter((heading) => heading !== title)]
  const label = parts.filter(Boolean).join(' > ').replace(/\s+/g, ' ')
  if (label.length <= LABEL_CHARS_MAX) return label
  return `${label.slice(0, LABEL_CHARS_MAX / 2)}…${label.slice(-LABEL_CHARS_MAX / 2)}`.toWellFormed()
}

/** Where a query's words fall in the candidates. Reranking, pruning and extraction all start from it. */
export class Reading {
  readonly query: string
  readonly passages: readonly Passage[]
  /** The query's terms. Rarity is judged among the candidates, so no statistics cross the wire. */
  readonly weights: ReadonlyMap<string, number>
  readonly #split: Array<{ label: string; labelTerms: Set<string>; pieces: ReadPiece[]; found: Set<string> }>
  readonly #read: ReadPassage[] = []

  constructor(query: string, passages: readonly Passage[]) {
    this.query = query
    this.passages = passages
    const terms = contentTerms(query)
    this.#split = passages.map((passage) => {
      const label = labelOf(passage)
      const labelTerms = contentTerms(label)
      const pieces = splitPieces(passage.text).map((piece) => ({
        ...piece,
        terms: contentTerms(passage.text.slice(piece.start, piece.end)),
        share: 0,
      }))
      const found = [...terms].filter(
        (term) => labelTerms.has(term) || pieces.some((piece) => piece.terms.has(term)),
      )
      return { label, labelTerms, pieces, found: new Set(found) }
    })
    const rarity = (term: string): number =>
      Math.log(1 + (passages.length + 1) / (this.#split.filter(({ found }) => found.has(term)).length + 1))
    this.weights = new Map([...terms].map((term) => [term, rarity(term)]))
  }

  at(index: number): ReadPassage {
    this.#read[index] ??= this.#readPassage(index)
    return this.#read[index]
  }

  #readPassage(index: number): ReadPassage {
    const { label, labelTerms, pieces, found } = this.#split[index]
    const matches = pieces.map(() => 0)
    let foundWeight = 0
    for (const term of found) {
      const weight = this.weights.get(term) ?? 0
      const holds = pieces.map((piece) => piece.terms.has(term))
      const local = weight * (labelTerms.has(term) ? TUNE.label : 1)
      foundWeight += weight
      for (const at of pieces.keys())
        matches[at] += holds[at] ? local : holds[at - 1] ? local * TUNE.carry : 0
    }
    const queryWeight = [...this.weights.values()].reduce((total, weight) => total + weight, 0) || 1
    const odds = matches.map((match) => Math.exp((TUNE.sharp * match) / queryWeight))
    const total = odds.reduce((sum, value) => sum + value, 0)
    for (const [at, piece] of pieces.entries()) piece.share = odds[at] / total
    return { text: this.passages[index].text, label, pieces, coverage: foundWeight / queryWeight }
  }
}
