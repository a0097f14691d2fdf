import { findPostings, PageReader } from './page-reader.ts'
import type { PostingList } from './posting-list.ts'
import type { Segment } from './segment.ts'
import { TermChars } from './term-chars.ts'

/** Looks terms up in an index's segments, until its next write. A query asks for some terms twice. */
export class Dictionary {
  readonly segments: readonly Segment[]
  readonly #found = new Map<string, PostingList[]>()

  constructor(segments: readonly Segment[]) {
    this.segments = segments.filter(({ pages }) => pages.length > 0)
  }

  /** Its list in each segment that has one. */
  find(term: string): PostingList[] {
    let lists = this.#found.get(term)
    if (lists === undefined) {
      lists = []
      for (const segment of this.segments) {
        const list = findPostings(segment, term)
        if (list) lists.push(list)
      }
      this.#found.set(term, lists)
    }
    return lists
  }

  *startingWith(prefix: string): Generator<PostingList> {
    const start = new TermChars().spell(prefix)
    for (const segment of this.segments) {
      const reader = new PageReader(segment.pages)
      for (
        reader.seek(start);
        !reader.done && reader.term.sharedLength(start) === prefix.length;
        reader.next()
      ) {
        yield reader.listIn(segment, reader.term.toString())
      }
    }
  }

  listsOf({
    terms = [],
    prefixes = [],
  }: {
    terms?: readonly string[]
    prefixes?: readonly string[]
  }): PostingList[] {
    return ([] as PostingList[]).concat(
      // A term that came twice would count its chunks twice, and could seem to be in more than there are.
      ...Array.from(new Set(terms), (term) => this.find(term)),
      ...prefixes.map((prefix) => [...this.startingWith(prefix)]),
    )
  }
}
