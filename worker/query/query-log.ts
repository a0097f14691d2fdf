import { LRUCache } from 'lru-cache'
import { randomHex } from '../../shared/base/bytes.ts'
import type { AnswerResponse } from '../../shared/wire/answer.ts'
import type { Feedback } from '../../shared/wire/feedback.ts'
import type { QueryLogLine } from '../../shared/wire/query-log.ts'
import type { SearchRequest, SearchResponse } from '../../shared/wire/search.ts'
import { consoleLogger } from '../runtime/console-logger.ts'

const QUERY_CHARS_MAX = 500
const ANSWER_CHARS_MAX = 200
const TYPISTS_MAX = 1000
const TYPIST_MS = 10 * 60_000

type Fields = QueryLogLine extends infer Line
  ? Line extends object
    ? Omit<Line, 'msg' | 'time'>
    : never
  : never

/** The only code that writes what people ask. It exists only if `queryLog` is on, and then whatever the log's level. */
export class QueryLog {
  readonly #log = consoleLogger('info')
  /** Random names, so that no address or token can be worked out from the log. */
  readonly #typists = new LRUCache<string, { name: string; sinceMs: number }>({ max: TYPISTS_MAX })

  /** `sender` tells one visitor from another, and is not written. */
  search(tenant: string, sender: string, request: SearchRequest, response: SearchResponse): void {
    // A later page is the same search.
    if (request.offset) return
    this.#write({
      ...{ kind: 'search', tenant, requestId: response.metrics.requestId },
      query: request.query.slice(0, QUERY_CHARS_MAX),
      results: response.candidates.length,
      correctedQuery: response.correctedQuery?.slice(0, QUERY_CHARS_MAX),
      typist: request.prefix ? this.#nameFor(sender) : undefined,
    })
  }

  answer(tenant: string, query: string, { answer, citations, generator, metrics }: AnswerResponse): void {
    this.#write({
      ...{ kind: 'answer', tenant, requestId: metrics.requestId, generator },
      query: query.slice(0, QUERY_CHARS_MAX),
      citations: citations.length,
      answer: answer.slice(0, ANSWER_CHARS_MAX),
    })
  }

  feedback(tenant: string, feedback: Feedback): void {
    this.#write({ kind: 'feedback', tenant, ...feedback })
  }

  #nameFor(sender: string): string {
    const known = this.#typists.get(sender)
    const typist =
      known && Date.now() - known.sinceMs < TYPIST_MS ? known : { name: randomHex(4), sinceMs: Date.now() }
    this.#typists.set(sender, typist)
    return typist.name
  }

  #write(fields: Fields): void {
    this.#log.info(fields, 'query')
  }
}
