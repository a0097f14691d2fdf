/** What the threads that chunk documents run. */
import { workerData } from 'piscina'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { yieldCores } from '../../node/models/background.ts'
import type { PreparedModel } from '../../node/models/prepared-model.ts'
import { loadTokenizer } from '../../node/models/prepared-model.ts'
import { type ErrorCode, messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { ModelTokenizer } from '../../shared/model/tokenizer/model-tokenizer.ts'
import type { Chunk } from '../../shared/wire/chunk.ts'
import type { DocumentText } from './models.ts'

export interface ChunkTask {
  document: DocumentText
  chunksMax: number | undefined
}

/** The document's own fault is sent as data. Whatever is thrown is the thread's, and worth another try. */
export type ChunkReply = { chunks: Chunk[] } | { code: ErrorCode; detail: string }

export interface ThreadSetup {
  prepared: PreparedModel
  background: boolean
}

const { prepared, background }: ThreadSetup = workerData
if (background) yieldCores('thread')

let tokenizer: ModelTokenizer | undefined

export default async function chunk({ document, chunksMax }: ChunkTask): Promise<ChunkReply> {
  tokenizer ??= await loadTokenizer(prepared)
  try {
    return { chunks: chunkDocument(document, { tokenizer, tokensMax: tokenizer.textTokensMax, chunksMax }) }
  } catch (error) {
    if (error instanceof NearsideError) return { code: error.code, detail: error.message }
    // Chunking reads nothing but the document, so it would fail again, and hold up the tenant for ever.
    return { code: 'unreadable_file', detail: `The text cannot be chunked: ${messageOf(error)}` }
  }
}
