import { detectLanguage, ENGLISH } from '../../shard/keyword/languages.ts'
import type { Passage } from '../../wire/aggregator.ts'
import { type Fragment, splitFragments } from './fragments.ts'
import { spellingAmong } from './spelling.ts'
import { contentTerms } from './terms.ts'

export interface AnalysedFragment extends Fragment {
  terms: ReadonlySet<string>
  /** The probability that this is the fragment that answers, given that its passage does. They sum to 1. */
  share: number
}

export interface AnalysedPassage {
  text: string
  /** The title and headings, on one line. */
  label: string
  fragments: AnalysedFragment[]
  /** The query's terms that the passage or its label holds. */
  found: ReadonlySet<string>
  /** Their part of the query, from 0 to 1, rare terms counting more. */
  coverage: number
  /** The same for the one fragment that holds most, with the label. */
  focus: number
}

type SplitPassage = Pick<AnalysedPassage, 'text' | 'label' | 'fragments'> & {
  labelTerms: ReadonlySet<string>
}

// What a term adds to the log-odds of the fragment that holds it, and of its neighbours, times its part of the
// query. Fitted to where answers lie in SQuAD, then flattened, since its questions copy the text's words.
const PULL = { own: 9, following: 3.5, preceding: 2 }
/** A term in the title or headings is true of the whole passage, so it points less to any one fragment. */
const LABEL_TERM_WEIGHT = 0.6
/** Of a term that a follow-up question inherits from earlier ones. */
const INHERITED_TERM_WEIGHT = 0.35
/** The probability that the answer is in words unlike the query's. It is spread evenly. */
const UNEXPLAINED_SHARE = 0.05

/** Rarity is judged among this many leading candidates, so no statistics cross the wire. */
const RARITY_SAMPLE = 10
const LANGUAGE_SAMPLE = 5
const SPELLING_SAMPLE = 20
/** In a longer query one slip changes little, and each correction reads every term of the sample. */
const CORRECTED_TERMS_MAX = 16
const LABEL_CHARS_MAX = 160

export function labelOf({ title, headings = [] }: Pick<Passage, 'title' | 'headings'>): string {
  const parts = [title ?? '', ...headings.filter((heading) => heading !== title)]
  const label = parts.filter(Boolean).join(' > ').replace(/\s+/g, ' ')
  if (label.length <= LABEL_CHARS_MAX) return label
  return `${label.slice(0, LABEL_CHARS_MAX / 2)}…${label.slice(-LABEL_CHARS_MAX / 2)}`.toWellFormed()
}

function split(passage: Passage, language: string): SplitPassage {
  const { text } = passage
  const label = labelOf(passage)
  const fragments = splitFragments(text).map(({ start, end, block }) => ({
    start,
    end,
    block,
    terms: contentTerms(text.slice(start, end), language),
    share: 0,
  }))
  return { text, label, fragments, labelTerms: contentTerms(label, language) }
}

function holds({ labelTerms, fragments }: SplitPassage, term: string): boolean {
  return labelTerms.has(term) || fragments.some(({ terms }) => terms.has(term))
}

/** Where a query's words fall in the candidates. Reranking, pruning and extraction all start from it. */
export class AnalysedPassages {
  readonly query: string
  readonly passages: readonly Passage[]
  /** That of the leading passages. The query's words are stemmed by it too, so that they meet. */
  readonly language: string
  /** Each term's part of the query. They sum to 1. */
  readonly #weights: ReadonlyMap<string, number>
  readonly #spellings: ReadonlyMap<string, string>
  readonly #leading: readonly SplitPassage[]
  readonly #read: AnalysedPassage[] = []

  /** `question` is the part of `query` that the user just wrote, if that is not all of it. */
  constructor(query: string, passages: readonly Passage[], question = query) {
    this.query = query
    this.passages = passages
    const openings = passages.slice(0, LANGUAGE_SAMPLE).map(({ text }) => text.slice(0, 200))
    this.language = detectLanguage(openings.join(' ')) ?? ENGLISH
    this.#leading = passages.slice(0, SPELLING_SAMPLE).map((passage) => split(passage, this.language))
    const termSets = this.#leading.flatMap(({ labelTerms, fragments }) => [
      labelTerms,
      ...fragments.map(({ terms }) => terms),
    ])
    const typed = [...contentTerms(query, this.language)]
    const correctable = typed.length <= CORRECTED_TERMS_MAX ? typed : []
    this.#spellings = new Map(correctable.map((term) => [term, spellingAmong(term, termSets)]))
    const asked = new Set([...contentTerms(question, this.language)].map((term) => this.spelling(term)))
    const terms = [...new Set(typed.map((term) => this.spelling(term)))]
    const weights = terms.map((term) => {
      const holders = this.#leading.slice(0, RARITY_SAMPLE).filter((passage) => holds(passage, term)).length
      return Math.log(1 + (RARITY_SAMPLE + 1) / (holders + 1)) * (asked.has(term) ? 1 : INHERITED_TERM_WEIGHT)
    })
    const total = weights.reduce((sum, weight) => sum + weight, 0)
    this.#weights = new Map(terms.map((term, at) => [term, weights[at] / total]))
  }

  get isEnglish(): boolean {
    return this.language === ENGLISH && (detectLanguage(this.query) ?? ENGLISH) === ENGLISH
  }

  /** A term of the query, as the passages spell it. */
  spelling(term: string): string {
    return this.#spellings.get(term) ?? term
  }

  /** Passages past the leading ones are read only if something asks. */
  at(index: number): AnalysedPassage {
    this.#read[index] ??= this.#weigh(this.#leading[index] ?? split(this.passages[index], this.language))
    return this.#read[index]
  }

  #weigh(passage: SplitPassage): AnalysedPassage {
    const { labelTerms, fragments } = passage
    const found = new Set([...this.#weights.keys()].filter((term) => holds(passage, term)))
    const logOdds = fragments.map(() => 0)
    const held = fragments.map(() => 0)
    let coverage = 0
    for (const term of found) {
      const weight = this.#weights.get(term) ?? 0
      const isIn = fragments.map(({ terms }) => terms.has(term))
      coverage += weight
      for (const at of fragments.keys()) {
        const pull = isIn[at] ? PULL.own : isIn[at - 1] ? PULL.following : isIn[at + 1] ? PULL.preceding : 0
        if (isIn[at] || labelTerms.has(term)) held[at] += weight
        logOdds[at] += pull * weight * (labelTerms.has(term) ? LABEL_TERM_WEIGHT : 1)
      }
    }
    const total = logOdds.reduce((sum, value) => sum + Math.exp(value), 0)
    for (const [at, fragment] of fragments.entries()) {
      fragment.share =
        ((1 - UNEXPLAINED_SHARE) * Math.exp(logOdds[at])) / total + UNEXPLAINED_SHARE / fragments.length
    }
    return { ...passage, found, coverage, focus: held.reduce((most, part) => Math.max(most, part), 0) }
  }
}
