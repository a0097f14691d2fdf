export { type ErrorCode, NearsideError } from '../base/errors.ts'
export type { AnswerResponse, Citation, Source, Turn } from '../wire/answer.ts'
export type {
  Change,
  ChangeResult,
  ChangesResponse,
  DocumentSummary,
  FileResponse,
  Patch,
  PatchFields,
  StoredDocument,
  Upsert,
} from '../wire/changes.ts'
export type { DocumentText } from '../wire/document-text.ts'
export type { Feedback } from '../wire/feedback.ts'
export type { Filter, JsonValue, Metadata } from '../wire/filter.ts'
export type { Candidate, Degradation, Metrics, SearchRequest, SearchResponse } from '../wire/search.ts'
export type { SourceRegions } from '../wire/sources.ts'
export { changesSubject } from '../wire/subjects.ts'
export type { AnswerStreamEvent } from './answer-stream.ts'
export {
  type ClientOptions,
  type DocumentWrite,
  type FileOptions,
  NearsideClient,
  type Question,
  type WriteOptions,
} from './client.ts'
export type { CallOptions } from './transport.ts'
