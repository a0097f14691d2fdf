import type { QueryLogLine } from '../../shared/wire/query-log.ts'

export type Search = Extract<QueryLogLine, { kind: 'search' }>

/** After a longer pause, what is typed is another search. */
const PAUSE_MS_MAX = 30_000
/** Behind one address, several people may be typing. */
const OPEN_SEARCHES_MAX = 8

const SLIPS_MAX = 2
const COMPOSED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}]/u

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

/** Whether `earlier` is within two slips of some part of `later`. */
function isMistypedPart(earlier: string, later: string): boolean {
  let row = Array.from({ length: earlier.length + 1 }, (_, at) => at)
  for (const character of later.split('')) {
    if (row[earlier.length] <= SLIPS_MAX) break
    const next = [0]
    for (let at = 1; at < row.length; at++)
      next[at] = Math.min(row[at] + 1, next[at - 1] + 1, row[at - 1] + Number(earlier[at - 1] !== character))
    row = next
  }
  return row[earlier.length] <= SLIPS_MAX
}

/** An input method replaces the Latin letters, or the syllable, that is being composed. */
function isComposedFrom(earlier: string, text: string): boolean {
  return COMPOSED.test(text) && text.startsWith(earlier.replace(/[a-z' ]+$|.$/u, ''))
}

/** One run of keystrokes. */
class Typing {
  lastMs: number
  /** The furthest that it has come. Deleting its end does not change this, so clearing the field loses nothing. */
  #best: Search
  /** Texts that were partly deleted, and then typed otherwise. */
  readonly #abandoned: Search[] = []
  #isShrinking = false

  constructor(first: Search) {
    this.#best = first
    this.lastMs = first.time
  }

  /** A text that was only corrected is none of them; one that was rephrased is. */
  get searches(): Search[] {
    const versions = [...this.#abandoned, this.#best]
    const texts = versions.map(({ query }) => plainQuery(query))
    return versions.filter((_, at) => at === texts.length - 1 || !isMistypedPart(texts[at], texts[at + 1]))
  }

  goesOnAs(text: string): boolean {
    const earlier = plainQuery(this.#best.query)
    return (
      earlier.startsWith(text) ||
      isComposedFrom(earlier, text) ||
      sharedChars(earlier, text) * 2 >= earlier.length
    )
  }

  add(search: Search): void {
    const [earlier, text] = [this.#best, search].map(({ query }) => plainQuery(query))
    this.lastMs = search.time
    if (earlier.startsWith(text)) return
    const grows = sharedChars(earlier, text) === earlier.length || isComposedFrom(earlier, text)
    if (!grows && !this.#isShrinking) this.#abandoned.push(this.#best)
    this.#isShrinking = text.length < earlier.length && sharedChars(earlier, text) === text.length
    this.#best = search
  }
}

/** What was searched for, without the keystrokes that led to it. `searches` are in order of time. */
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
    let typing = open.findLast((each) => each.goesOnAs(text))
    if (typing === undefined) {
      typing = new Typing(search)
      all.push(typing)
    } else typing.add(search)
    byTypist.set(key, [...open.filter((each) => each !== typing), typing].slice(-OPEN_SEARCHES_MAX))
  }
  return all.flatMap((typing) => typing.searches)
}
