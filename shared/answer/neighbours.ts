/** Which chunks around the hits an answer may need. The edge reads them, since only it has the documents. */

import { type AnswerSettings, FACT_TOKENS, PROCEDURE_TOKENS } from '../settings/answer.ts'
import { cutCode } from '../text/join.ts'
import { inTopic } from '../text/topic.ts'
import type { Candidate } from '../wire/search.ts'
import { chunkOf, type SearchedPart } from './passages.ts'
import { kindOf } from './question.ts'

/** The chunks of a document from `from` up to `to`, or as many of them as it has. */
export interface ChunkRange {
  documentId: string
  from: number
  to: number
}

/** For each range its chunks, in order. All that one call gives of a document are of one version. */
export type ReadChunks = (ranges: ChunkRange[]) => Promise<Candidate[][]>

export interface Surroundings {
  /** Chunks that no search returned. */
  neighbours: Candidate[]
  /** By id, the chunks that hold only part of a code block whose rest is not among these. */
  cuts: Map<string, 'start' | 'end' | 'both'>
}

export const NO_SURROUNDINGS: Surroundings = { neighbours: [], cuts: new Map() }

/** A hit further down seldom wins, and gets only what completes it. */
const LEADING_HITS = 6
const TRAILING_RADIUS = 2
/** About what a chunk holds, unless it ends a section. */
const CHUNK_TOKENS = 200

/** The parts' candidates in turn, each once, so that every part's best come early. */
function interleaved(parts: readonly SearchedPart[]): Candidate[] {
  const ranked = parts.flatMap(({ candidates }) => candidates.map((hit, rank) => ({ hit, rank })))
  return [...new Map(ranked.sort((a, b) => a.rank - b.rank).map(({ hit }) => [hit.id, hit])).values()]
}

/** It reaches as far from a leading hit as a prompt could hold. `contextTokens` is a request's or a tenant's. */
export async function surroundingsOf(
  parts: readonly SearchedPart[],
  settings: AnswerSettings,
  contextTokens: number | undefined,
  read: ReadChunks,
): Promise<Surroundings> {
  const usualTokens = parts.every(({ question }) => kindOf(question) === 'fact')
    ? FACT_TOKENS
    : PROCEDURE_TOKENS
  const sizedTokens =
    contextTokens ?? settings.contextTokens ?? (settings.contextBytesMax && settings.contextBytesMax / 3)
  const tokens = Math.min(sizedTokens ?? usualTokens, settings.promptTokensMax)
  const hits = interleaved(parts)
  const ranges = hits.map((hit, rank) => {
    const radius = rank < LEADING_HITS ? Math.ceil(tokens / CHUNK_TOKENS) : TRAILING_RADIUS
    // One more on each side, to see whether a code block goes on.
    const [from, to] = [chunkOf(hit) - radius - 1, chunkOf(hit) + radius + 2]
    return { documentId: hit.documentId, from: Math.max(0, from), to, radius }
  })
  const windows = await read(ranges.map(({ radius: _radius, ...range }) => range))

  const known = new Map(hits.map((hit) => [hit.id, hit]))
  const own = hits.map((hit, rank) => windows[rank].findIndex(({ id }) => id === hit.id))
  // A document that was rewritten since the search gives only its hits, so that no source mixes two versions.
  const changed = new Set(
    hits.filter((hit, rank) => windows[rank][own[rank]]?.text !== hit.text).map((hit) => hit.documentId),
  )
  const neighbours: Candidate[] = []
  const cutPairs: Array<[Candidate, Candidate]> = []
  for (const [rank, hit] of hits.entries()) {
    if (changed.has(hit.documentId)) continue
    const window = windows[rank]
    for (const step of [-1, 1]) {
      for (let distance = 1; distance <= ranges[rank].radius; distance += 1) {
        const chunk = window[own[rank] + step * distance]
        if (chunk === undefined || !inTopic(hit, chunk)) break
        if (!known.has(chunk.id)) neighbours.push(chunk)
        known.set(chunk.id, chunk)
      }
    }
    for (const [at, chunk] of window.entries()) {
      if (at > 0 && cutCode(window[at - 1], chunk)) cutPairs.push([window[at - 1], chunk])
    }
  }

  const cuts: Surroundings['cuts'] = new Map()
  const mark = (id: string, side: 'start' | 'end'): void =>
    void cuts.set(id, (cuts.get(id) ?? side) === side ? side : 'both')
  for (const [before, after] of cutPairs) {
    if (known.has(before.id) && !known.has(after.id)) mark(before.id, 'end')
    if (known.has(after.id) && !known.has(before.id)) mark(after.id, 'start')
  }
  return { neighbours, cuts }
}
