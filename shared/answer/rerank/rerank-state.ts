import type { Passage, Ranked } from '../../wire/aggregator.ts'
import type { AnalysedPassages } from './analysed-passages.ts'

/** A passage's place after reranking. Its `score` is the estimated probability that it is the best. */
export interface Judged extends Ranked {
  /** The cross-encoder's score, if it read the passage. */
  logit?: number
}

/** Only so many of the first stage's passages can move up. Further ones are not even split into words. */
export const RERANKED_MAX = 20

// The weights are log-odds, fitted to SQuAD and SciFact and rounded. docs/benchmarks/answers.md has the method.
/** Lost by a passage whose first-stage score is zero, and by the one at the foot of the candidates' range. */
const SCORE_WEIGHT = 5.5
const RANGE_WEIGHT = 2.2
/** Won by holding the whole query in one sentence. `focus` is squared, since one stray word means little. */
const FOCUS_WEIGHT = 3
/** What is left of the odds so far once a model has spoken, because it sees much of the same evidence. */
const PRIOR_WEIGHT = 0.7
const LOGIT_WEIGHT = 0.55
const HINT_WEIGHT = 0.35
/** A logit that leaves a passage's odds as they were before it was read. */
const NEUTRAL_LOGIT = 3
const UNREAD_LOGIT_GAP = 2

/** Log-odds from the first stage's scores, whatever their scale: cosines, BM25 or a fusion. */
function firstStageLogOdds(passages: readonly Passage[]): number[] {
  const scores = passages.slice(0, RERANKED_MAX).map(({ score }) => score)
  const top = Math.max(...scores)
  const range = top - Math.min(...scores) || 1
  // The range of a short list says little: two passages always lie at its ends.
  const rangeWeight = (RANGE_WEIGHT * scores.length) / RERANKED_MAX
  const slope = SCORE_WEIGHT / Math.max(Math.abs(top), range) + rangeWeight / range
  return passages.map(({ score }) => (score - top) * slope)
}

function probabilities(logOdds: readonly number[]): number[] {
  const best = Math.max(...logOdds)
  const odds = logOdds.map((value) => Math.exp(value - best))
  const total = odds.reduce((sum, value) => sum + value, 0)
  return odds.map((value) => value / total)
}

/** Each passage's probability of being the best, as the evidence comes in. */
export class RerankState {
  /** The cross-encoder's scores so far, by passage. */
  readonly logits = new Map<number, number>()
  readonly #priors: number[]

  constructor(analysed: AnalysedPassages) {
    this.#priors = firstStageLogOdds(analysed.passages).map(
      (logOdds, index) => logOdds + (index < RERANKED_MAX ? FOCUS_WEIGHT * analysed.at(index).focus ** 2 : 0),
    )
  }

  /** Counts a smaller model's scores. Passages that it did not read are taken for its worst. */
  addHints(logits: ReadonlyMap<number, number>): void {
    const worst = Math.min(...logits.values())
    for (const [index, prior] of this.#priors.entries()) {
      this.#priors[index] = PRIOR_WEIGHT * prior + HINT_WEIGHT * (logits.get(index) ?? worst)
    }
  }

  /** For choosing what to read. An unread passage keeps its odds, so it gains when those read disappoint. */
  prospects(): number[] {
    return this.#probabilities(NEUTRAL_LOGIT)
  }

  /**
   * For the result. Some questions score low against everything, so here an unread passage is put below
   * the worst that was read: it never overtakes a likelier one by being spared.
   */
  ranking(): Judged[] {
    const scores = this.#probabilities(
      Math.min(NEUTRAL_LOGIT, Math.min(...this.logits.values()) - UNREAD_LOGIT_GAP),
    )
    return scores
      .map((score, index) => ({ index, score, logit: this.logits.get(index) }))
      .sort((a, b) => b.score - a.score)
  }

  #probabilities(unreadLogit: number): number[] {
    if (this.logits.size === 0) return probabilities(this.#priors)
    return probabilities(
      this.#priors.map(
        (prior, index) => PRIOR_WEIGHT * prior + LOGIT_WEIGHT * (this.logits.get(index) ?? unreadLogit),
      ),
    )
  }
}
