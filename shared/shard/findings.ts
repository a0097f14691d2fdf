import type { Facet, Facets } from '../wire/search.ts'
import { chooseCorrections } from './keyword/typos.ts'
import type { ShardHits } from './query.ts'

const FACET_VALUES_MAX = 100

/** What a search found besides its hits, over all shards. */
export interface Findings {
  /** Each mistyped word, with the right one. */
  corrections: Array<[string, string]>
  facets?: Facets
}

function summed(facets: readonly Facet[]): Facet {
  const counts = new Map<Facet[number]['value'], number>()
  for (const { value, count } of facets.flat()) counts.set(value, (counts.get(value) ?? 0) + count)
  return Array.from(counts, ([value, count]) => ({ value, count }))
    .sort((a, b) => b.count - a.count || (String(a.value) < String(b.value) ? -1 : 1))
    .slice(0, FACET_VALUES_MAX)
}

export function findingsOf(hits: readonly ShardHits[]): Findings {
  const paths = hits[0]?.facets && Object.keys(hits[0].facets)
  return {
    corrections: chooseCorrections(hits.map(({ unknownWords = [] }) => unknownWords)),
    facets:
      paths &&
      Object.fromEntries(paths.map((path) => [path, summed(hits.map(({ facets }) => facets?.[path] ?? []))])),
  }
}
