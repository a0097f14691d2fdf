import { withoutOwnMarkers } from '../prompt/citations.ts'
import { cutToTokens, estimateTokens } from '../prompt/token-estimate.ts'
import { type PrunedSource, prune } from '../prune/prune.ts'
import type { Reading } from '../rerank/reading.ts'

const BUDGET = { sourcesMax: 2, bytesMax: 900, worthMin: 0.3 }
const ENDS_IN_BLOCK = /(?:```|~~~|\|)$/
const CITATION_TOKENS = 4

function cited(text: string, n: number): string {
  return `${text}${ENDS_IN_BLOCK.test(text) ? '\n\n' : ' '}[${n}]`
}

/** The best of the sources' own sentences, with the code or list that they introduce, each quotation cited. */
export function extractiveAnswer(
  reading: Reading,
  sources: readonly PrunedSource[],
  tokensMax = Number.POSITIVE_INFINITY,
): { text: string; finishReason: 'stop' | 'length' } {
  const best = prune(reading, sources, BUDGET, sources)
  const paragraphs: string[] = []
  let tokensLeft = tokensMax
  for (const { index, text } of best.length > 0 ? best : sources.slice(0, 1)) {
    const n = sources.findIndex((source) => source.index === index) + 1
    const quotation = cutToTokens(text, Math.max(1, tokensLeft - CITATION_TOKENS))
    if (quotation === text || paragraphs.length === 0) {
      paragraphs.push(cited(withoutOwnMarkers(quotation).trim(), n))
    }
    if (quotation !== text) return { text: paragraphs.join('\n\n'), finishReason: 'length' }
    tokensLeft -= estimateTokens(text) + CITATION_TOKENS
  }
  return { text: paragraphs.join('\n\n'), finishReason: 'stop' }
}
