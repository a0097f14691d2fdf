import type { ReadPassage } from '../rerank/reading.ts'

/** A shorter sentence, such as "Default: true.", means something else under another heading. */
const SELF_CONTAINED_TERMS_MIN = 6
const DECISIVE = /\b(?:no|not|never|without|cannot)\b|n['’]t\b|[-<>=≤≥]?\d[\d.,]*\d|[-<>=≤≥]?\d/gi

interface Said {
  label: string
  terms: string
  /** Negations and numbers: they reverse or change a claim while barely changing its words. */
  decisive: string
}

/** Recognises a sentence that was already kept: from overlapping chunks, a copy, or a lightly edited copy. */
export class Repetitions {
  readonly #said: Said[] = []

  #describe({ text, label, pieces }: ReadPassage, at: number): Said {
    const { start, end, terms } = pieces[at]
    const decisive = (text.slice(start, end).match(DECISIVE) ?? []).join(' ').toLowerCase()
    return { label, terms: ` ${[...terms].join(' ')} `, decisive }
  }

  note(passage: ReadPassage, at: number): void {
    this.#said.push(this.#describe(passage, at))
  }

  repeats(passage: ReadPassage, at: number): boolean {
    const { size } = passage.pieces[at].terms
    const piece = this.#describe(passage, at)
    const standsAlone = size >= SELF_CONTAINED_TERMS_MIN
    return this.#said.some(
      (said) =>
        said.decisive === piece.decisive &&
        (standsAlone
          ? said.terms.includes(piece.terms)
          : size > 0 && said.label === piece.label && said.terms === piece.terms),
    )
  }
}
