import type { Passage, Ranked } from '../wire/aggregator.ts'
import type { Reading } from './reading.ts'

/** A passage's place after reranking. Its `score` is the estimated chance that it is the best. */
export interface Judged extends Ranked {
  /** The cross-encoder's score, if it read the passage. */
  logit?: number
}

/** Only so many of the first stage's passages can move up. Further ones are not even split into words. */
export const CONTENDERS_MAX = 20

export const WEIGHT = {
  share: 5.5,
  place: 2.2,
  focus: 4,
  prior: 0.6,
  logit: 0.6,
  small: 0.35,
  neutral: 3,
  below: 2,
}

/** Log-odds from the first stage's scores, whatever their scale: cosines, BM25 or a fusion. */
function firstStageLogOdds(passages: readonly Passage[]): number[] {
  const scores = passages.slice(0, CONTENDERS_MAX).map(({ score }) => score)
  const top = Math.max(...scores)
  const range = top - Math.min(...scores)
  // The range of a short list says little: two passages always lie at its ends.
  const placeWeight = (WEIGHT.place * scores.length) / CONTENDERS_MAX
  return passages.map(({ score }) =>
    score === top
      ? 0
      : (score - top) * (WEIGHT.share / Math.max(Math.abs(top), range || 1e-9) + placeWeight / (range || 1)),
  )
}

function chances(logOdds: readonly number[]): number[] {
  const best = Math.max(...logOdds)
  const odds = logOdds.map((value) => Math.exp(value - best))
  const total = odds.reduce((sum, value) => sum + value, 0)
  return odds.map((value) => value / total)
}

/** Each passage's chance of being the best, as the evidence comes in. */
export class Standings {
  /** The cross-encoder's scores so far, by passage. */
  readonly logits = new Map<number, number>()
  readonly #priors: number[]

  constructor(reading: Reading) {
    this.#priors = firstStageLogOdds(reading.passages).map(
      (logOdds, index) =>
        logOdds + (index < CONTENDERS_MAX ? WEIGHT.focus * reading.at(index).focus ** 2 : 0),
    )
  }

  /** Counts a smaller model's scores. Passages that it did not read are taken for its worst. */
  addHints(logits: ReadonlyMap<number, number>): void {
    const worst = Math.min(...logits.values())
    for (const [index, prior] of this.#priors.entries()) {
      this.#priors[index] = WEIGHT.prior * prior + WEIGHT.small * (logits.get(index) ?? worst)
    }
  }

  /** For choosing what to read. An unread passage keeps its odds, so it gains when those read disappoint. */
  prospects(): number[] {
    return this.#chances(WEIGHT.neutral)
  }

  /**
   * For the result. Some questions score low against everything, so here an unread passage is put below
   * the worst that was read: it never overtakes a likelier one by being spared.
   */
  ranking(): Judged[] {
    const scores = this.#chances(Math.min(WEIGHT.neutral, Math.min(...this.logits.values()) - WEIGHT.below))
    return scores
      .map((score, index) => ({ index, score, logit: this.logits.get(index) }))
      .sort((a, b) => b.score - a.score)
  }

  #chances(unreadLogit: number): number[] {
    if (this.logits.size === 0) return chances(this.#priors)
    return chances(
      this.#priors.map(
        (prior, index) => WEIGHT.prior * prior + WEIGHT.logit * (this.logits.get(index) ?? unreadLogit),
      ),
    )
  }
}
