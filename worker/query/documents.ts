/** Reading a tenant's documents by id: the chunks around an answer's hits, or a whole document. */

import CRC32 from 'crc-32'
import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Caller } from '../../shared/http/authenticator.ts'
import { compileFilter } from '../../shared/shard/filter/match.ts'
import { joinChunks } from '../../shared/text/join.ts'
import type { DocumentRequest, DocumentText } from '../../shared/wire/document-text.ts'
import type { Filter } from '../../shared/wire/filter.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { Freshness, TenantIndex } from '../runtime/retriever.ts'
import type { RequestContext } from './context.ts'
import { checkRights } from './plan.ts'

/** What the filter hides is as if it were not there. */
export async function readVisible(
  index: TenantIndex,
  ranges: readonly ChunkRange[],
  filter: Filter | undefined,
  freshness: Freshness,
): Promise<Candidate[][]> {
  const isVisible = compileFilter(filter ?? {})
  const read = await index.read(ranges, freshness)
  return read.map((chunks) => (chunks.length > 0 && isVisible(chunks[0].metadata) ? chunks : []))
}

/** Names the next chunk, and vouches for the one before it, which an edit further up would have moved. */
function cursorAfter(chunk: number, { version, headings, text }: Candidate): string {
  const checksum = CRC32.buf(new TextEncoder().encode(JSON.stringify([version, headings, text])), 0) >>> 0
  return `${chunk + 1}-${checksum.toString(16)}`
}

/** Up to `chunksMax` chunks of a document, joined as Markdown. */
export async function readDocument(
  context: RequestContext,
  caller: Caller,
  { id, cursor, writeToken }: DocumentRequest,
  chunksMax: number,
): Promise<DocumentText> {
  const { settings, gate } = context.edge
  checkRights({}, caller, settings)
  const leave = gate.enter(caller.tenant)
  try {
    const freshness = {
      writeToken,
      waitMs: settings.budgets.writeWaitMs,
      coldWaitMs: settings.budgets.coldWaitMs,
    }
    const index = await context.retriever().open(caller.tenant, freshness)
    const first = cursor === undefined ? 0 : Number.parseInt(cursor, 10)
    const range = { documentId: id, from: Math.max(0, first - 1), to: first + chunksMax + 1 }
    const [read] = await readVisible(index, [range], caller.filter, freshness)
    if (read.length === 0) throw new NearsideError('not_found', `There is no document "${id}" here.`)
    const before = cursor === undefined ? undefined : read.shift()
    if (before && (read.length === 0 || cursorAfter(first - 1, before) !== cursor)) {
      throw new NearsideError('version_conflict', 'The document has changed; read it again without "cursor".')
    }
    const chunks = read.slice(0, chunksMax)
    const [{ title, url, version, metadata }] = chunks
    return {
      ...{ id, title, url: url?.replace(/#.*/s, ''), version, metadata },
      text: joinChunks(chunks, before?.headings).text,
      cursor: read.length > chunksMax ? cursorAfter(first + chunksMax - 1, chunks[chunksMax - 1]) : undefined,
    }
  } finally {
    leave()
  }
}
