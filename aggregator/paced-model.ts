import { roughPairTokens } from '../shared/answer/rerank/rerank.ts'
import type { CrossEncoder, PairScore } from '../shared/model/model.ts'
import type { Ticket } from './scoring-queue.ts'

/** The longest that a thread is taken at a time, unless one pair needs more. */
const SLICE_MS = 25
/** How much of the speed estimate survives each slice. */
const MEMORY = 0.95

const WARM_UP_QUERY = 'How long does a kettle take to boil?'
const WARM_UP_PASSAGE =
  'A full kettle boils in about four minutes, and sooner once it has been descaled. '.repeat(3)

/** A cross-encoder, and how fast it has lately been. */
export class PacedModel {
  readonly model: CrossEncoder
  readonly #now: () => number
  #recentMs = 50
  #recentTokens = 100

  constructor(model: CrossEncoder, now: () => number) {
    this.model = model
    this.#now = now
  }

  get msPerToken(): number {
    return this.#recentMs / this.#recentTokens
  }

  costMs(query: string, passage: string): number {
    return roughPairTokens(query, passage, this.model.pairTokensMax) * this.msPerToken
  }

  /** Runs every thread until its code is compiled, and takes the first measure of speed. */
  async warm(): Promise<void> {
    for (let round = 0; round < 3; round += 1) {
      this.#recentMs /= 1000
      this.#recentTokens /= 1000
      const threads = Array.from({ length: this.model.concurrency })
      await Promise.all(threads.map(() => this.#timed(WARM_UP_QUERY, [WARM_UP_PASSAGE], () => {})))
    }
  }

  /** The model as one request sees it: each call is cut into slices that take their turn in the queue. */
  through(ticket: Ticket, onCompute: (ms: number) => void): CrossEncoder {
    const { name, tokenizer, pairTokensMax, concurrency } = this.model
    return {
      name,
      tokenizer,
      pairTokensMax,
      concurrency,
      score: async (query, passages, signal = new AbortController().signal) => {
        const running = this.#slices(query, passages).map(({ texts, costMs }) =>
          ticket.run(() => this.#timed(query, texts, onCompute), costMs, signal),
        )
        return (await Promise.all(running)).flat()
      },
    }
  }

  #slices(query: string, passages: readonly string[]): Array<{ texts: string[]; costMs: number }> {
    const slices: Array<{ texts: string[]; costMs: number }> = []
    for (const passage of passages) {
      const costMs = this.costMs(query, passage)
      const open = slices.at(-1)
      if (open === undefined || open.costMs + costMs > SLICE_MS) slices.push({ texts: [passage], costMs })
      else {
        open.texts.push(passage)
        open.costMs += costMs
      }
    }
    return slices
  }

  async #timed(query: string, passages: string[], onCompute: (ms: number) => void): Promise<PairScore[]> {
    const startedAtMs = this.#now()
    const scores = await this.model.score(query, passages)
    const ms = this.#now() - startedAtMs
    this.#recentMs = this.#recentMs * MEMORY + ms
    this.#recentTokens = this.#recentTokens * MEMORY + scores.reduce((total, { tokens }) => total + tokens, 0)
    onCompute(ms)
    return scores
  }
}
