import type { QueryLogLine } from '../../shared/wire/query-log.ts'

export type Search = Extract<QueryLogLine, { kind: 'search' }>

/** After a longer pause, what is typed is another search. */
const PAUSE_MS_MAX = 30_000
/** Behind one address, several people may be typing. */
const OPEN_SEARCHES_MAX = 8

export function plainQuery(query: string): string {
  return query.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').trim()
}

/** The characters that two texts have in common at their starts and their ends. */
function sharedChars(a: string, b: string): number {
  const most = Math.min(a.length, b.length)
  let [start, end] = [0, 0]
  while (start < most && a[start] === b[start]) start++
  while (start + end < most && a.at(-1 - end) === b.at(-1 - end)) end++
  return start + end
}

interface Typing {
  /** The furthest that it has come. Deleting does not change this, so clearing the field loses nothing. */
  best: Search
  lastMs: number
}

function continues({ best }: Typing, text: string): boolean {
  const earlier = plainQuery(best.query)
  // An input method replaces the Latin letters, or the syllable, that is being composed.
  const settled = /[^\0-\u024f]/.test(text) ? earlier.replace(/[a-z' ]+$|.$/u, '') : earlier
  return (
    earlier.startsWith(text) || text.startsWith(settled) || sharedChars(earlier, text) * 2 >= earlier.length
  )
}

/** One search for each run of keystrokes: the last text that was not a deletion. `searches` are in order of time. */
export function foldKeystrokes(searches: Search[]): Search[] {
  const all: Typing[] = []
  const byTypist = new Map<string, Typing[]>()
  for (const search of searches) {
    const { typist, tenant, time } = search
    const text = plainQuery(search.query)
    const key = `${typist} ${tenant}`
    const open =
      typist === undefined
        ? []
        : (byTypist.get(key) ?? []).filter(({ lastMs }) => time - lastMs <= PAUSE_MS_MAX)
    let typing = open.findLast((each) => continues(each, text))
    if (typing === undefined) {
      typing = { best: search, lastMs: time }
      all.push(typing)
    } else if (!plainQuery(typing.best.query).startsWith(text)) typing.best = search
    typing.lastMs = time
    byTypist.set(key, [...open.filter((each) => each !== typing), typing].slice(-OPEN_SEARCHES_MAX))
  }
  return all.map(({ best }) => best)
}
