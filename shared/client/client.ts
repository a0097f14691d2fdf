import { NearsideError } from '../base/errors.ts'
import type { AnswerRequest, AnswerResponse } from '../wire/answer.ts'
import type {
  Change,
  ChangeResult,
  ChangesResponse,
  DocumentPage,
  DocumentSummary,
  FileResponse,
  Patch,
  PatchFields,
  StoredDocument,
  Upsert,
} from '../wire/changes.ts'
import type { DocumentText } from '../wire/document-text.ts'
import type { Feedback, FeedbackResponse } from '../wire/feedback.ts'
import type { FileQuery } from '../wire/files.ts'
import type { Filter } from '../wire/filter.ts'
import type { SearchRequest, SearchResponse } from '../wire/search.ts'
import type { SourcePage, SourceRegions } from '../wire/sources.ts'
import { type AnswerStreamEvent, readAnswerStream } from './answer-stream.ts'
import { resourcePath } from './resource-path.ts'
import {
  type Call,
  type CallOptions,
  jsonOf,
  send,
  sendForJson,
  sendUntilApplied,
  type TransportOptions,
} from './transport.ts'

export interface ClientOptions extends TransportOptions {
  /** Needed to search and answer. */
  edgeUrl?: string
  /** Needed to write and read documents. */
  ingestUrl?: string
}

export type Question = Omit<AnswerRequest, 'stream'>

export interface WriteOptions extends CallOptions {
  /** An ETag: write only if the document is still as it was then. */
  ifMatch?: string
  /** Write only if there is no such document. */
  ifNoneMatch?: '*'
}

export interface DocumentWrite {
  status: Exclude<ChangeResult['status'], 'rejected'>
  writeToken: string
  /** For the next save. Absent when the status is `stale` or `accepted`. */
  etag: string | undefined
}

/** What a file's documents get, and how it is read. */
export interface FileOptions
  extends CallOptions,
    Pick<Upsert, 'metadata' | 'regions'>,
    Omit<FileQuery, 'id' | 'metadata' | 'regions'> {
  /** Needed if neither the id's extension nor a `Blob`'s type names the format. */
  contentType?: string
}

const SERVERS = { edgeUrl: 'an edge', ingestUrl: 'an ingest server' }

type Tier = keyof typeof SERVERS

const PAGE_DOCUMENTS = 1000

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

  /** Rates the answer or the search whose `metrics` had this `requestId`. */
  async feedback(feedback: Feedback, options: CallOptions = {}): Promise<FeedbackResponse> {
    return sendForJson(this.#call('edgeUrl', '/v1/feedback', options, feedback), this.#options)
  }

  /** A document's text as the edge holds it, under the token's filter. Throws `not_found` if there is none. */
  async fetchDocument(
    id: string,
    options: CallOptions & { writeToken?: string } = {},
  ): Promise<DocumentText> {
    const read = (cursor?: string): Promise<DocumentText> => {
      const url = new URL(this.#call('edgeUrl', resourcePath('/v1/documents/', id), {}).url)
      if (cursor !== undefined) url.searchParams.set('cursor', cursor)
      if (options.writeToken !== undefined) url.searchParams.set('writeToken', options.writeToken)
      return sendForJson(
        { method: 'GET', url: url.href, signal: options.signal, isRead: true },
        this.#options,
      )
    }
    let document = await read()
    while (document.cursor !== undefined) {
      const next = await read(document.cursor)
      document = { ...next, text: `${document.text}\n\n${next.text}` }
    }
    return document
  }

  /** A rejected change is a result, not an exception: the others go on. Pass `writeToken` to a search to see them. */
  async write(changes: readonly (Change | Patch)[], options: CallOptions = {}): Promise<ChangesResponse> {
    return sendForJson(this.#call('ingestUrl', '/v1/changes', options, { changes }), this.#options)
  }

  /** Resolves when all of the tenant's earlier writes are applied, those answered `accepted` included. */
  async waitForWrites(options: CallOptions = {}): Promise<void> {
    await sendUntilApplied(this.#call('ingestUrl', '/v1/changes', options, {}), this.#options)
  }

  /** Throws `not_found` if there is none. */
  async getDocument(id: string, options: CallOptions = {}): Promise<StoredDocument> {
    return (await this.getDocumentWithEtag(id, options)).document
  }

  /** As `getDocument`, for an edit: pass `etag` as `ifMatch` when you save. */
  async getDocumentWithEtag(
    id: string,
    options: CallOptions = {},
  ): Promise<{ document: StoredDocument; etag: string }> {
    const { body, etag = '' } = await this.#onDocument<StoredDocument>('GET', id, options)
    return { document: body, etag }
  }

  /** Throws a rejection, such as `precondition_failed`. */
  async putDocument(
    { id, ...fields }: Omit<Upsert, 'op'>,
    options: WriteOptions = {},
  ): Promise<DocumentWrite> {
    const { body, etag } = await this.#onDocument<DocumentWrite>('PUT', id, options, fields)
    return { status: body.status, writeToken: body.writeToken, etag }
  }

  /** Changes an ACL, the regions or the link. Fields of `metadata` that are not named stay, and null removes one. */
  async patchDocument(id: string, fields: PatchFields, options: WriteOptions = {}): Promise<DocumentWrite> {
    const { body, etag } = await this.#onDocument<DocumentWrite>('PATCH', id, options, fields)
    return { status: body.status, writeToken: body.writeToken, etag }
  }

  /** Throws `unreadable_file` for a scanned, encrypted or broken one. A bad row is a result, and the others go on. */
  async putFile(
    id: string,
    content: Blob | ArrayBuffer | Uint8Array | string,
    options: FileOptions = {},
  ): Promise<FileResponse> {
    const {
      signal,
      metadata,
      contentType: type = content instanceof Blob ? content.type : '',
      ...rest
    } = options
    const body = new Blob([content as Blob], { type })
    return this.#onFile(
      'PUT',
      id,
      { signal, body },
      { ...rest, metadata: metadata === undefined ? undefined : JSON.stringify(metadata) },
    )
  }

  /** As `patchDocument`, for each of a file's documents. */
  async patchFile(id: string, fields: PatchFields, { signal }: CallOptions = {}): Promise<FileResponse> {
    return this.#onFile('PATCH', id, { signal, body: fields })
  }

  async deleteFile(
    id: string,
    { signal, version }: Pick<FileOptions, 'signal' | 'version'> = {},
  ): Promise<FileResponse> {
    return this.#onFile('DELETE', id, { signal }, { version })
  }

  async deleteDocument(id: string, options: WriteOptions = {}): Promise<Omit<DocumentWrite, 'etag'>> {
    const { status, writeToken } = (await this.#onDocument<DocumentWrite>('DELETE', id, options)).body
    return { status, writeToken }
  }

  /** Every document without its text, or those of one `source`. Pages are fetched as the loop goes. */
  async *listDocuments(options: CallOptions & { source?: string } = {}): AsyncGenerator<DocumentSummary> {
    const query = new URLSearchParams({ limit: String(PAGE_DOCUMENTS) })
    if (options.source !== undefined) query.set('source', options.source)
    for (;;) {
      const call = this.#call('ingestUrl', `/v1/documents?${query}`, options)
      const page = await sendForJson<DocumentPage>(call, this.#options)
      yield* page.documents
      if (!page.cursor) return
      query.set('cursor', page.cursor)
    }
  }

  /** The regions that `nearside ingest` remembers for each folder or file. */
  async listSources(options: CallOptions = {}): Promise<Omit<SourcePage, 'cursor'>> {
    const sources: SourceRegions[] = []
    for (let cursor = '0'; ; ) {
      const call = this.#call('ingestUrl', `/v1/sources?cursor=${cursor}`, options)
      const page = await sendForJson<SourcePage>(call, this.#options)
      sources.push(...page.sources)
      const { cursor: next, ...about } = page
      if (!next) return { ...about, sources }
      cursor = next
    }
  }

  /** Moves no document: it holds for those that `nearside ingest` sends from now on. */
  async putSource(record: SourceRegions, options: CallOptions = {}): Promise<void> {
    const call = this.#call('ingestUrl', '/v1/sources', options, record)
    await sendForJson({ ...call, method: 'PUT' }, this.#options)
  }

  async deleteByFilter(
    filter: Filter,
    options: CallOptions & { allowMassDelete?: boolean } = {},
  ): Promise<{ deleted: number; writeToken: string }> {
    const body = { filter, allowMassDelete: options.allowMassDelete }
    return sendForJson(this.#call('ingestUrl', '/v1/documents/delete', options, body), this.#options)
  }

  async #onDocument<Body>(
    method: Call['method'],
    id: string,
    { ifMatch, ifNoneMatch, signal }: WriteOptions,
    body?: object,
  ): Promise<{ body: Body; etag: string | undefined }> {
    const url = this.#urlOf('/v1/documents/', id)
    const headers = {
      ...(ifMatch !== undefined && { 'if-match': ifMatch }),
      ...(ifNoneMatch && { 'if-none-match': ifNoneMatch }),
    }
    const call = { method, url, headers, body, signal, isRead: method === 'GET' }
    const response = await send(call, this.#options)
    return { body: await jsonOf(response, call), etag: response.headers.get('etag') ?? undefined }
  }

  #onFile(
    method: Call['method'],
    id: string,
    call: Pick<Call, 'signal' | 'body'>,
    query: object = {},
  ): Promise<FileResponse> {
    const url = new URL(this.#urlOf('/v1/files/', id))
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, value === null ? '' : String(value))
    return sendForJson({ ...call, method, url: url.href }, this.#options)
  }

  #urlOf(prefix: string, id: string): string {
    if (id === '' || !id.isWellFormed())
      throw new NearsideError('invalid_request', `The id "${id}" cannot be written in a URL.`)
    return this.#call('ingestUrl', resourcePath(prefix, id), {}).url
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
