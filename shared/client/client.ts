import { NearsideError } from '../errors.ts'
import type { Filter } from '../filter/filter.ts'
import type { AnswerRequest, AnswerResponse } from '../wire/answer.ts'
import type {
  Change,
  ChangesResponse,
  DocumentPage,
  DocumentSummary,
  StoredDocument,
} from '../wire/changes.ts'
import type { SearchRequest, SearchResponse } from '../wire/search.ts'
import { type AnswerStreamEvent, readAnswerStream } from './answer-stream.ts'
import { type Call, type CallOptions, send, sendForJson, type TransportOptions } from './transport.ts'

export interface ClientOptions extends TransportOptions {
  /** Needed to search and answer. */
  edgeUrl?: string
  /** Needed to write and read documents. */
  ingestUrl?: string
}

export type Question = Omit<AnswerRequest, 'stream'>

const SERVERS = { edgeUrl: 'an edge', ingestUrl: 'an ingest server' }

type Tier = keyof typeof SERVERS

const HTTP_ACCEPTED = 202

/** Speaks to an edge and to ingest, in any runtime that has `fetch`. Failures are `NearsideError`s. */
export class NearsideClient {
  readonly #options: ClientOptions

  constructor(options: ClientOptions) {
    for (const tier of ['edgeUrl', 'ingestUrl'] as const) {
      const url = options[tier]
      if (url === undefined || (/^https?:\/\//i.test(url) && URL.canParse(url))) continue
      throw new NearsideError('invalid_config', `"${tier}" must be an http or https URL, not "${url}".`)
    }
    this.#options = options
  }

  async search(request: SearchRequest, options: CallOptions = {}): Promise<SearchResponse> {
    return sendForJson(this.#call('edgeUrl', '/v1/search', options, request), this.#options)
  }

  async answer(question: Question, options: CallOptions = {}): Promise<AnswerResponse> {
    const body = { ...question, stream: false }
    return sendForJson(this.#call('edgeUrl', '/v1/answer', options, body), this.#options)
  }

  /** Leaving the loop early stops the generation. */
  async *streamAnswer(question: Question, options: CallOptions = {}): AsyncGenerator<AnswerStreamEvent> {
    const call = this.#call('edgeUrl', '/v1/answer', options, { ...question, stream: true })
    const response = await send(call, this.#options)
    yield* readAnswerStream(response.body, options.signal)
  }

  /** A rejected change is a result, not an exception: the others go on. Pass `writeToken` to a search to see them. */
  async write(changes: readonly Change[], options: CallOptions = {}): Promise<ChangesResponse> {
    return sendForJson(this.#call('ingestUrl', '/v1/changes', options, { changes }), this.#options)
  }

  /** Resolves when all of the tenant's earlier writes are applied, those answered `accepted` included. */
  async waitForWrites(options: CallOptions = {}): Promise<void> {
    for (;;) {
      const response = await send(
        this.#call('ingestUrl', '/v1/changes', options, { changes: [] }),
        this.#options,
      )
      await response.body?.cancel()
      if (response.status !== HTTP_ACCEPTED) return
    }
  }

  /** Throws `not_found` if there is none. */
  async getDocument(id: string, options: CallOptions = {}): Promise<StoredDocument> {
    if (/^\.{0,2}$/.test(id) || !id.isWellFormed()) {
      throw new NearsideError('invalid_request', `The id "${id}" cannot be written in a URL.`)
    }
    const call = this.#call('ingestUrl', `/v1/documents/${encodeURIComponent(id)}`, options)
    return sendForJson({ ...call, server: undefined }, this.#options)
  }

  /** Every document without its text, or those of one `source`. Pages are fetched as the loop goes. */
  async *listDocuments(options: CallOptions & { source?: string } = {}): AsyncGenerator<DocumentSummary> {
    const query = new URLSearchParams(options.source === undefined ? {} : { source: options.source })
    for (;;) {
      const call = this.#call('ingestUrl', `/v1/documents?${query}`, options)
      const page = await sendForJson<DocumentPage>(call, this.#options)
      yield* page.documents
      if (!page.cursor) return
      query.set('cursor', page.cursor)
    }
  }

  async deleteByFilter(
    filter: Filter,
    options: CallOptions = {},
  ): Promise<{ deleted: number; writeToken: string }> {
    return sendForJson(this.#call('ingestUrl', '/v1/documents/delete', options, { filter }), this.#options)
  }

  #call(tier: Tier, path: string, { signal }: CallOptions, body?: object): Call {
    const base = this.#options[tier]
    if (base === undefined)
      throw new NearsideError('invalid_config', `This call needs the client's "${tier}".`)
    const isRead = tier === 'edgeUrl' || !body
    const url = base.replace(/\/+$/, '') + path
    return { method: body ? 'POST' : 'GET', url, body, signal, isRead, server: SERVERS[tier] }
  }
}
