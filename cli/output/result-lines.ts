import { printable } from '../../node/system/printable.ts'
import type { AnswerResponse } from '../../shared/wire/answer.ts'
import type { Candidate, Metrics } from '../../shared/wire/search.ts'

const EXCERPT_CHARS_MAX = 240

/** "Kettles › Descaling, page 3" */
export function placeOf({ title, documentId, headings, page }: Candidate): string {
  const path = [title || documentId, ...headings.filter((heading) => heading !== title)].join(' › ')
  return printable(page === undefined ? path : `${path}, page ${page}`)
}

export function linkOf({ url, documentId }: Candidate): string {
  return printable(url ?? documentId)
}

export function excerptOf({ text }: Candidate): string {
  const line = printable(text).replace(/\s+/g, ' ')
  if (line.length <= EXCERPT_CHARS_MAX) return line
  return `${line.slice(0, EXCERPT_CHARS_MAX).replace(/ \S{0,30}$|[\ud800-\udbff]$/, '')}…`
}

/** Where the reply came from, and what it went without. */
export function metricsLine({ region, retrievalLatencyMs, degraded }: Metrics): string {
  const latency = retrievalLatencyMs === null ? [] : [`retrieved in ${Math.round(retrievalLatencyMs)} ms`]
  const losses = degraded.map(
    ({ stage, reason, detail }) => `${stage} degraded: ${reason}${detail ? ` (${detail})` : ''}`,
  )
  return printable([region, ...latency, ...losses].join(' · '))
}

/** A line for each source that the answer cites or, if it cites none, for all. */
export function sourceLines({ sources, citations }: AnswerResponse): string[] {
  return sources
    .filter((source) => citations.length === 0 || citations.some(({ n }) => n === source.n))
    .map((source) => `[${source.n}] ${placeOf(source)} · ${linkOf(source)}`)
}
