import { withoutOwnMarkers } from '../prompt/citations.ts'
import { cutToTokens, estimateTokens } from '../prompt/token-estimate.ts'
import { waysToKeep } from '../prune/companions.ts'
import { keptSpans, keptText } from '../prune/kept-text.ts'
import type { PrunedSource } from '../prune/prune.ts'
import type { Reading, ReadPassage } from '../rerank/reading.ts'

/** A quotation runs on to the end of its paragraph, up to this length: the next sentences are often the steps. */
const RUN_ON_CHARS_MAX = 420
/** A longer table gives only its best rows. Code and lists are always quoted as the source holds them. */
const TABLE_ROWS_MAX = 6
/** A rival to the best source or sentence is quoted too when it is at least this likely. */
const RIVAL_SHARE = 0.5
const QUOTATIONS_MAX = 2
const CITATION_TOKENS = 4

const ENDS_IN_BLOCK = /(?:```|~~~|\|)$/

const isStrictSubset = (some: readonly string[], all: readonly string[]): boolean =>
  some.length < all.length && some.every((term) => all.includes(term))

/** The pieces of one source that answer best, and read as a whole. */
function excerpt(passage: ReadPassage, kept: readonly number[]): number[] {
  const { text, pieces } = passage
  const matched = (at: number): string[] => [...passage.found].filter((term) => pieces[at].terms.has(term))
  const ways = (at: number): number[][] =>
    waysToKeep(passage, at).filter((way) => way.every((piece) => kept.includes(piece)))
  const whole = (at: number): number[] => {
    const rows = (way: number[]): number =>
      way.filter((piece) => pieces[piece].block?.kind === 'table').length
    const isRow = pieces[at].block?.kind === 'table' && matched(at).length > 0
    return ways(at).find((way) => !isRow || rows(way) <= TABLE_ROWS_MAX + 2) ?? ways(at)[0] ?? [at]
  }

  const [best, rival] = kept.toSorted((a, b) => pieces[b].share - pieces[a].share)
  const chosen = new Set(whole(best))
  // "Shop 2 closes at five" is no part of the answer about shop 1, however close it stands.
  const isParallel = (at: number): boolean =>
    matched(at).length >= Math.max(2, matched(best).length / 2) && isStrictSubset(matched(at), matched(best))
  if (rival !== undefined && pieces[rival].share >= pieces[best].share * RIVAL_SHARE && !isParallel(rival)) {
    for (const at of whole(rival)) chosen.add(at)
  }

  const first = Math.min(...chosen)
  for (let at = first + 1; at < pieces.length; at += 1) {
    if (chosen.has(at)) continue
    const newParagraph = /\n\s*\n/.test(text.slice(pieces[at - 1].end, pieces[at].start))
    const tooLong = pieces[at].end - pieces[first].start > RUN_ON_CHARS_MAX
    if (!kept.includes(at) || pieces[at].block || newParagraph || tooLong || isParallel(at)) break
    for (const piece of whole(at)) chosen.add(piece)
  }
  return [...chosen].sort((a, b) => a - b)
}

/** The sources' own best sentences, with the code or list that they introduce, each quotation cited. */
export function extractiveAnswer(
  reading: Reading,
  sources: readonly PrunedSource[],
  tokensMax = Number.POSITIVE_INFINITY,
): { text: string; finishReason: 'stop' | 'length' } {
  const bestFound = [...reading.at(sources[0].index).found]
  const quotations: string[] = []
  let tokensLeft = tokensMax
  for (const [at, { index, score, pieces }] of sources.slice(0, QUOTATIONS_MAX).entries()) {
    const passage = reading.at(index)
    if (score < sources[0].score * RIVAL_SHARE || isStrictSubset([...passage.found], bestFound)) continue
    const whole = keptText(passage.text, keptSpans(passage.pieces, excerpt(passage, pieces)))
    const fitting = cutToTokens(whole, Math.max(1, tokensLeft - CITATION_TOKENS))
    if (fitting === whole || at === 0) {
      const quotation = withoutOwnMarkers(fitting).trim()
      quotations.push(`${quotation}${ENDS_IN_BLOCK.test(quotation) ? '\n\n' : ' '}[${at + 1}]`)
    }
    if (fitting !== whole) return { text: quotations.join('\n\n'), finishReason: 'length' }
    tokensLeft -= estimateTokens(whole) + CITATION_TOKENS
  }
  return { text: quotations.join('\n\n'), finishReason: 'stop' }
}
