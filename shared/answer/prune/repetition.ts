import { contentTerms } from '../rerank/terms.ts'
import { textAt } from './companions.ts'
import type { Excerpt } from './excerpts.ts'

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

  #describe(excerpt: Excerpt, at: number): Said & { size: number } {
    const text = textAt(excerpt, at)
    const terms = contentTerms(text.toLowerCase())
    const decisive = (text.match(DECISIVE) ?? []).join(' ').toLowerCase()
    const { label } = excerpt.chunks[excerpt.chunkOfFragment[at]]
    return { label, terms: ` ${[...terms].join(' ')} `, decisive, size: terms.size }
  }

  note(excerpt: Excerpt, at: number): void {
    if (excerpt.fragments[at].block?.kind !== 'code') this.#said.push(this.#describe(excerpt, at))
  }

  repeats(excerpt: Excerpt, at: number): boolean {
    const { size, ...fragment } = this.#describe(excerpt, at)
    const standsAlone = size >= SELF_CONTAINED_TERMS_MIN
    return this.#said.some(
      (said) =>
        said.decisive === fragment.decisive &&
        (standsAlone
          ? said.terms.includes(fragment.terms)
          : size > 0 && said.label === fragment.label && said.terms === fragment.terms),
    )
  }
}
