/** What the threads that chunk long documents run. */
import { workerData } from 'piscina'
import { chunkDocument } from '../../ingest/chunking/chunker.ts'
import type { DocumentText } from '../../ingest/embedding/models.ts'
import type { Chunk } from '../../shared/chunking/chunk.ts'
import { loadTokenizer } from '../models/prepared-model.ts'

const loading = loadTokenizer(workerData)

export default async function chunk(document: DocumentText): Promise<Chunk[]> {
  const tokenizer = await loading
  return chunkDocument(document, { tokenizer, tokensMax: tokenizer.textTokensMax })
}
