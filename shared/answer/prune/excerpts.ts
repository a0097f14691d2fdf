import { joinChunks } from '../../text/join.ts'
import type { SentChunk } from '../../wire/aggregator.ts'
import { labelOf } from '../rerank/analysed-passages.ts'
import { type Fragment, splitFragments } from '../rerank/fragments.ts'
import { proceduresIn, type Structure } from './companions.ts'

export interface ExcerptChunk extends SentChunk {
  /** Its place among the task's passages and neighbours. */
  index: number
  label: string
  /** Its fragments are those from `firstFragment` up to `endFragment`. Those before `firstOwnFragment` are its headings. */
  firstFragment: number
  firstOwnFragment: number
  endFragment: number
  /** Turns an offset in its own text into one in the excerpt's. */
  shift: number
}

/** Consecutive chunks of one document and page, joined. */
export interface Excerpt {
  document: number
  text: string
  fragments: Fragment[]
  chunks: ExcerptChunk[]
  /** For each fragment, its place in `chunks`. */
  chunkOfFragment: number[]
  /** The fragments of code blocks that go on outside the excerpt, and so can never be given whole. */
  partial: ReadonlySet<number>
  procedures: Structure[]
}

type Placed = SentChunk & { index: number }

function excerptOf(run: readonly Placed[], title: string | undefined, document: number): Excerpt {
  // The label names the first chunk's outer headings, and only its own may need to be written.
  const { text, places } = joinChunks(run, run[0].headings?.slice(0, -1))
  const fragments = splitFragments(text)
  let next = 0
  const firstFrom = (offset: number): number => {
    while (next < fragments.length && fragments[next].start < offset) next += 1
    return next
  }
  const chunks = run.map((chunk, at) => ({
    ...chunk,
    label: labelOf({ title, headings: chunk.headings }),
    firstFragment: firstFrom(places[at].headingStart),
    firstOwnFragment: firstFrom(places[at].start),
    endFragment: firstFrom(places[at].end),
    shift: places[at].start - places[at].skipped,
  }))
  const chunkOfFragment = chunks.flatMap(({ firstFragment, endFragment }, at) =>
    Array(endFragment - firstFragment).fill(at),
  )
  const [first, last] = [chunks[0], chunks[chunks.length - 1]]
  const cutBlocks = [
    first.cut === 'start' || first.cut === 'both' ? fragments[first.firstOwnFragment]?.block : undefined,
    last.cut === 'end' || last.cut === 'both' ? fragments.at(-1)?.block : undefined,
  ]
  const partial = new Set(
    [...fragments.keys()].filter((at) => fragments[at].block && cutBlocks.includes(fragments[at].block)),
  )
  return {
    document,
    text,
    fragments,
    chunks,
    chunkOfFragment,
    partial,
    procedures: proceduresIn({ text, fragments }),
  }
}

/** The chunks of a task, in their documents' order. An excerpt is joined and split only if something asks. */
export class Excerpts {
  readonly #chunks: readonly SentChunk[]
  readonly #built = new Map<number, { excerpt: Excerpt; at: number }>()

  constructor(chunks: readonly SentChunk[]) {
    this.#chunks = chunks
  }

  /** The excerpt that holds the chunk at `index`, and the chunk's place in it. */
  around(index: number): { excerpt: Excerpt; at: number } {
    const known = this.#built.get(index)
    if (known !== undefined) return known
    const { document, chunk = 0, page, title } = this.#chunks[index]
    const siblings = this.#chunks
      .map((one, at) => ({ ...one, index: at }))
      .filter((one) =>
        document === undefined ? one.index === index : one.document === document && one.page === page,
      )
    const numbered = (wanted: number): Placed | undefined =>
      siblings.find((one) => (one.chunk ?? 0) === wanted)
    let first = chunk
    while (numbered(first - 1)) first -= 1
    const run: Placed[] = []
    for (let one = numbered(first); one; one = numbered(first + run.length)) run.push(one)
    const excerpt = excerptOf(run, title, document ?? index)
    // Two parts of a question may have found the same chunk, each under an index of its own.
    for (const one of siblings) {
      const at = (one.chunk ?? 0) - first
      if (at >= 0 && at < run.length) this.#built.set(one.index, { excerpt, at })
    }
    return { excerpt, at: chunk - first }
  }
}
