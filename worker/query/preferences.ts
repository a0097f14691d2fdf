/** What a request prefers beyond relevance: its boosts, and its quoted phrases. */
import { forEachField } from '../../shared/shard/filter/fields.ts'
import { compileFilter } from '../../shared/shard/filter/match.ts'
import { wordsOf } from '../../shared/shard/keyword/synonyms.ts'
import { PHRASE } from '../../shared/shard/keyword/typos.ts'
import type { Metadata } from '../../shared/wire/filter.ts'
import type { Boost, Candidate, SearchRequest } from '../../shared/wire/search.ts'

const DAY_MS = 86_400_000
/** As seconds, a larger number would be after the year 5000. */
const EPOCH_SECONDS_MAX = 1e11

/** Orders candidates anew, and changes their scores to match. */
export type Prefer = (candidates: Candidate[]) => Candidate[]

function latestMs(metadata: Metadata, field: string): number {
  let latest = Number.NEGATIVE_INFINITY
  forEachField(metadata, (path, value) => {
    if (path !== field) return
    if (typeof value === 'number') latest = Math.max(latest, value < EPOCH_SECONDS_MAX ? value * 1000 : value)
    if (typeof value === 'string' && /^\d{4}-\d\d/.test(value))
      latest = Math.max(latest, Date.parse(value) || latest)
  })
  return latest
}

function factorOf(boost: Boost, nowMs: number): (metadata: Metadata) => number {
  if ('filter' in boost) {
    const matches = compileFilter(boost.filter)
    return (metadata) => (matches(metadata) ? boost.weight : 1)
  }
  // By the day, so that the order holds from page to page. An old document loses its bonus, and nothing more.
  const todayMs = Math.floor(nowMs / DAY_MS + 1) * DAY_MS
  return (metadata) =>
    1 + 0.5 ** (Math.max(0, todayMs - latestMs(metadata, boost.field)) / DAY_MS / boost.halfLifeDays)
}

/** Undefined if the request prefers nothing. */
export function preferencesOf(
  { query, boost = [] }: Pick<SearchRequest, 'query' | 'boost'>,
  nowMs: number,
): Prefer | undefined {
  const phrases = [...query.matchAll(PHRASE)]
    .map(([, phrase]) => wordsOf(phrase))
    .filter((words) => words.trim() !== '')
  if (phrases.length === 0 && boost.length === 0) return undefined
  const factors = boost.map((one) => factorOf(one, nowMs))

  function phrasesIn({ title, headings, text }: Candidate): number {
    const texts = phrases.length > 0 ? [title ?? '', ...headings, text].map((one) => wordsOf(one)) : []
    return phrases.filter((phrase) => texts.some((words) => words.includes(phrase))).length
  }

  return (candidates) => {
    const scores = candidates.map(({ score, metadata }) => {
      const factor = factors.reduce((product, of) => product * of(metadata), 1)
      return score < 0 ? score / factor : score * factor
    })
    const lead = Math.max(...scores) - Math.min(0, ...scores) + Number.EPSILON
    return candidates
      .map((candidate, at) => ({ ...candidate, score: scores[at] + lead * phrasesIn(candidate) }))
      .sort((a, b) => b.score - a.score)
  }
}
