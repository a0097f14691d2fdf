import { z } from 'zod'
import type { CrossEncoder, PairScore, TokenCounter } from '../../../shared/model/model.ts'
import { type RemoteModelSettings, RemoteServer } from './remote-server.ts'

/** What is needed of the model locally. Its weights are not. */
export type RerankerDescription = Pick<CrossEncoder, 'name' | 'tokenizer' | 'pairTokensMax'>

/** BERT frames a pair with three special tokens, RoBERTa with four. */
const SPECIAL_TOKENS = 4
/** No token covers more, bar runs of spaces. It bounds the work of cutting a huge text. */
const TOKEN_CHARACTERS_MAX = 32
const PROBABILITY_MARGIN = 1e-7

const PROBE = {
  query: 'What is the capital of France?',
  passages: ['Paris is the capital of France.', 'Rinse the lentils before cooking.'],
}

/** vLLM and Cohere wrap the list; SGLang sends it bare, under another name. */
const replySchema = z.union([
  z
    .object({ results: z.array(z.object({ index: z.int(), relevance_score: z.number() })) })
    .transform(({ results }) =>
      results.map(({ index, relevance_score }) => ({ index, score: relevance_score })),
    ),
  z.array(z.object({ index: z.int(), score: z.number() })),
])

interface Cut {
  text: string
  tokens: number
  truncated: boolean
}

/** A start of `whole` with at most `tokensMax` tokens, found by bisection. */
function cut(whole: string, tokensMax: number, tokenizer: TokenCounter): Cut {
  const startOf = (length: number): string => whole.slice(0, length).replace(/[\uD800-\uDBFF]$/, '')
  let over = Math.min(whole.length, tokensMax * TOKEN_CHARACTERS_MAX)
  let fits = tokenizer.count(startOf(over)) <= tokensMax ? over : 0
  while (over - fits > 1) {
    const middle = (fits + over) >> 1
    if (tokenizer.count(startOf(middle)) <= tokensMax) fits = middle
    else over = middle
  }
  const text = startOf(fits)
  return { text, tokens: tokenizer.count(text), truncated: fits < whole.length }
}

function logit(probability: number): number {
  const inside = Math.min(Math.max(probability, PROBABILITY_MARGIN), 1 - PROBABILITY_MARGIN)
  return Math.log(inside / (1 - inside))
}

/** A cross-encoder behind `/v1/rerank`. It never retries, since its callers have deadlines and a fallback. */
export class RemoteCrossEncoder implements CrossEncoder {
  readonly name: string
  readonly tokenizer: TokenCounter
  readonly pairTokensMax: number
  readonly concurrency: number
  readonly #server: RemoteServer
  #givesProbabilities: boolean | undefined

  constructor(settings: RemoteModelSettings, { name, tokenizer, pairTokensMax }: RerankerDescription) {
    this.#server = new RemoteServer(settings, 'rerank', name, 1)
    this.name = this.#server.model
    this.tokenizer = tokenizer
    this.pairTokensMax = pairTokensMax
    this.concurrency = this.#server.concurrency
  }

  async score(wholeQuery: string, passages: readonly string[], signal?: AbortSignal): Promise<PairScore[]> {
    // Servers refuse a pair over the window, so it is cut here. One query goes with all, and may take half.
    const room = this.pairTokensMax - SPECIAL_TOKENS
    const query = cut(wholeQuery, Math.floor(room / 2), this.tokenizer)
    const pairs = passages.map((passage): Cut => {
      const { text, tokens, truncated } = cut(passage, room - query.tokens, this.tokenizer)
      return { text, tokens: SPECIAL_TOKENS + query.tokens + tokens, truncated: truncated || query.truncated }
    })
    return this.#server.inBatches(pairs, (batch) => this.#scoreBatch(query.text, batch, signal), signal)
  }

  async #scoreBatch(query: string, batch: Cut[], signal?: AbortSignal): Promise<PairScore[]> {
    // Some servers apply a sigmoid and some do not. A clear hit and a clear miss both lie in 0..1 only if it does.
    this.#givesProbabilities ??= (await this.#post(PROBE.query, PROBE.passages, signal)).every(
      (score) => score >= 0 && score <= 1,
    )
    const scores = await this.#post(
      query,
      batch.map(({ text }) => text),
      signal,
    )
    return batch.map(({ tokens, truncated }, index) => ({
      score: this.#givesProbabilities ? logit(scores[index]) : scores[index],
      tokens,
      truncated,
    }))
  }

  async #post(query: string, documents: string[], signal?: AbortSignal): Promise<number[]> {
    const body = { query, documents, top_n: documents.length }
    return (await this.#server.post(body, replySchema, documents.length, signal)).map(({ score }) => score)
  }
}
