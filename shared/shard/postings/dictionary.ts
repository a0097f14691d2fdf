import { PageReader } from './page-reader.ts'
import type { PostingList } from './posting-list.ts'
import type { Segment } from './segment.ts'
import { TermChars } from './term-chars.ts'

/** Looks terms up in one segment. */
export class Dictionary {
  readonly segment: Segment
  readonly reader: PageReader
  readonly #target = new TermChars()

  constructor(segment: Segment) {
    this.segment = segment
    this.reader = new PageReader(segment.pages)
  }

  find(term: string): PostingList | undefined {
    const { reader } = this
    this.seek(term)
    return !reader.done && reader.term.compare(this.#target) === 0
      ? reader.listIn(this.segment, term)
      : undefined
  }

  *startingWith(prefix: string): Generator<PostingList> {
    const { reader } = this
    const start = new TermChars().spell(prefix)
    for (
      reader.seek(start);
      !reader.done && reader.term.sharedLength(start) === prefix.length;
      reader.next()
    ) {
      yield reader.listIn(this.segment, reader.term.toString())
    }
  }

  /** Moves `reader` to the first term that is not before `term`. */
  seek(term: string): void {
    this.reader.seek(this.#target.spell(term))
  }
}
