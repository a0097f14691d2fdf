import { itemMarker, type Prose } from './block.ts'
import type { Attributes } from './html-events.ts'
import { spellNumber } from './list-numbers.ts'

const FORMATS: Record<string, string | undefined> = {
  a: 'lowerLetter',
  A: 'upperLetter',
  i: 'lowerRoman',
  I: 'upperRoman',
}

/** Numbers a list's items as a browser does. */
export class HtmlList {
  readonly depth: number
  readonly #step: number
  readonly #format: string | undefined
  #next: number | undefined
  /** The items of a list that counts down from its own length, which is known only at its end. */
  readonly #countdown: (Prose | undefined)[] | undefined

  constructor(tag: string, { start = '', reversed, type = '' }: Attributes, outer: HtmlList | undefined) {
    this.depth = (outer?.depth ?? -1) + 1
    this.#step = reversed === undefined ? 1 : -1
    this.#format = Object.hasOwn(FORMATS, type) ? FORMATS[type] : undefined
    this.#next = tag === 'ol' ? Number.parseInt(start, 10) || 1 : undefined
    this.#countdown = reversed !== undefined && start === '' ? [] : undefined
  }

  nextMarker({ value = '' }: Attributes): string {
    if (this.#next === undefined) return itemMarker(this.depth, undefined)
    this.#countdown?.push(undefined)
    const number = Number.parseInt(value, 10) || this.#next
    this.#next = number + this.#step
    // A letter is no marker in Markdown, so it opens a bulleted item.
    if (this.#format) return `${itemMarker(this.depth, undefined)}${spellNumber(number, this.#format)}. `
    return itemMarker(this.depth, this.#countdown ? 1 : number)
  }

  /** The block that took the last marker. */
  hold(item: Prose): void {
    this.#countdown?.splice(-1, 1, item)
  }

  finish(): void {
    for (const [at, item] of this.#countdown?.toReversed().entries() ?? [])
      if (item) item.text = item.text.replace(/^( *)1\./, `$1${at + 1}.`)
  }
}
