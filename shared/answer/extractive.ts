import type { Citation } from '../wire/answer.ts'
import { withoutOwnMarkers } from './prompt/citations.ts'
import { cutToTokens, estimateTokens } from './prompt/token-estimate.ts'
import { range, waysToKeep } from './prune/companions.ts'
import type { ContextSource } from './prune/context.ts'
import { codeIn, type Hit } from './prune/hits.ts'
import { keptSpans, keptText } from './prune/kept-text.ts'
import type { Need } from './prune/prune.ts'

export interface Extract {
  text: string
  citations: Citation[]
  finishReason: 'stop' | 'length'
}

/** A quotation runs on to the end of its paragraph, up to this length: the next sentences are often the steps. */
const RUN_ON_CHARS_MAX = 420
/** A longer table gives only its best rows. Code and lists are always quoted as the source holds them. */
const TABLE_ROWS_MAX = 6
/** A longer source is not quoted whole, even for a procedure. */
const WHOLE_SOURCE_TOKENS_MAX = 400
/** A rival to the best hit or sentence is quoted too when it is at least this likely. */
const RIVAL_SHARE = 0.5
/** The best hit for a procedure is less often the right one. */
const PROCEDURE_RIVAL_SHARE = 0.3
const QUOTED_HITS_MAX = 3
const CITATION_TOKENS = 4

const ENDS_IN_BLOCK = /(?:```|~~~|\|)$/

const isStrictSubset = (some: Iterable<string>, all: Iterable<string>): boolean => {
  const [few, many] = [new Set(some), new Set(all)]
  return few.size < many.size && [...few].every((term) => many.has(term))
}

/** The fragment, with as much of what it needs as the source holds. */
function whole({ excerpt, fragments }: Hit, kept: readonly number[], at: number): number[] {
  const ways = waysToKeep(excerpt, at).filter((way) => way.every((fragment) => kept.includes(fragment)))
  const isRow = (fragment: number): boolean => excerpt.fragments[fragment].block?.kind === 'table'
  const isFoundRow = isRow(at) && (fragments.get(at)?.matched.length ?? 0) > 0
  return ways.find((way) => !isFoundRow || way.filter(isRow).length <= TABLE_ROWS_MAX + 2) ?? ways[0] ?? [at]
}

/** The hit's sentences that answer best, and read as a whole. */
function bestSentences(hit: Hit, kept: readonly number[]): number[] {
  const { text, fragments } = hit.excerpt
  const share = (at: number): number => hit.fragments.get(at)?.share ?? 0
  const matched = (at: number): string[] => hit.fragments.get(at)?.matched ?? []
  const [best, rival] = kept.filter((at) => hit.fragments.has(at)).sort((a, b) => share(b) - share(a))
  const chosen = new Set(whole(hit, kept, best))
  // "Shop 2 closes at five" is no part of the answer about shop 1, however close it stands.
  const isParallel = (at: number): boolean =>
    matched(at).length >= Math.max(2, matched(best).length / 2) && isStrictSubset(matched(at), matched(best))
  if (rival !== undefined && share(rival) >= share(best) * RIVAL_SHARE && !isParallel(rival)) {
    for (const at of whole(hit, kept, rival)) chosen.add(at)
  }

  const first = Math.min(...chosen)
  for (let at = first + 1; at < fragments.length; at += 1) {
    if (chosen.has(at)) continue
    const newParagraph = /\n\s*\n/.test(text.slice(fragments[at - 1].end, fragments[at].start))
    const tooLong = fragments[at].end - fragments[first].start > RUN_ON_CHARS_MAX
    if (!kept.includes(at) || fragments[at].block || newParagraph || tooLong || isParallel(at)) break
    for (const fragment of whole(hit, kept, at)) chosen.add(fragment)
  }
  return [...chosen]
}

/** The steps and code of the hit or, for the best hit, of its whole source. There may be none. */
function procedure(hit: Hit, { fragments: kept, text }: ContextSource, isBest: boolean): number[] {
  const { excerpt } = hit
  const chunks = isBest ? excerpt.chunks : [hit.chunk]
  const steps = excerpt.procedures
    .flatMap(({ first, last }) => range(first, last))
    .filter((at) => isBest || hit.fragments.has(at))
  const shown = [...chunks.flatMap((chunk) => codeIn(excerpt, chunk)), ...steps].filter((at) =>
    kept.includes(at),
  )
  if (shown.length === 0) return []
  if (isBest && estimateTokens(text) <= WHOLE_SOURCE_TOKENS_MAX) return kept
  return [...shown.flatMap((at) => whole(hit, kept, at)), ...(isBest ? bestSentences(hit, kept) : [])]
}

/** By source, the fragments to quote, in the order of the question's parts. */
function choose(needs: readonly Need[], sources: readonly ContextSource[]): Map<ContextSource, Set<number>> {
  const chosen = new Map<ContextSource, Set<number>>()
  for (const { hits, wantsProcedure } of needs) {
    const held = hits.flatMap((hit) => {
      const source = sources.find(
        ({ excerpt, fragments }) => excerpt === hit.excerpt && fragments.some((at) => hit.fragments.has(at)),
      )
      return source ? { hit, source } : []
    })
    for (const [rank, { hit, source }] of held.slice(0, QUOTED_HITS_MAX).entries()) {
      const [{ hit: best }] = held
      const shown = wantsProcedure ? procedure(hit, source, rank === 0) : []
      if (hit.weight < best.weight * (shown.length > 0 ? PROCEDURE_RIVAL_SHARE : RIVAL_SHARE)) continue
      if (shown.length === 0 && isStrictSubset(hit.found, best.found)) continue
      const fragments = shown.length > 0 ? shown : bestSentences(hit, source.fragments)
      chosen.set(source, new Set([...(chosen.get(source) ?? []), ...fragments]))
    }
  }
  return chosen
}

/** As much of a quotation as fits. It is cut within a sentence, but never within code. */
function quote(
  { excerpt }: ContextSource,
  fragments: number[],
  tokensMax: number,
): { text: string; cut: boolean } {
  const textOf = (some: number[]): string => keptText(excerpt.text, keptSpans(excerpt.fragments, some))
  const all = textOf(fragments)
  const fitting = cutToTokens(all, tokensMax)
  if (fitting === all) return { text: all, cut: false }
  const cutAt = fragments.findIndex((_, at) => textOf(fragments.slice(0, at + 1)).length > fitting.length)
  const { block } = excerpt.fragments[fragments[cutAt]]
  return {
    text: block?.kind === 'code' ? textOf(fragments.filter((at) => at < block.first)) : fitting,
    cut: true,
  }
}

/** The sources' own words: the best sentences for a fact, the steps and their code for a procedure. Each is cited. */
export function extractiveAnswer(
  needs: readonly Need[],
  sources: readonly ContextSource[],
  tokensMax = Number.POSITIVE_INFINITY,
): Extract {
  const extract: Extract = { text: '', citations: [], finishReason: 'stop' }
  for (const [source, chosen] of choose(needs, sources)) {
    const tokensLeft = Math.max(1, tokensMax - estimateTokens(extract.text) - CITATION_TOKENS)
    const { text, cut } = quote(
      source,
      [...chosen].sort((a, b) => a - b),
      tokensLeft,
    )
    if (!cut || extract.text === '') {
      const quotation = withoutOwnMarkers(text).trim()
      const n = sources.indexOf(source) + 1
      const lead = [extract.text, quotation].filter(Boolean).join('\n\n')
      const before = lead && lead + (ENDS_IN_BLOCK.test(quotation) ? '\n\n' : ' ')
      extract.text = `${before}[${n}]`
      extract.citations.push({ n, start: before.length, end: extract.text.length })
    }
    if (cut) return { ...extract, finishReason: 'length' }
  }
  return extract
}
