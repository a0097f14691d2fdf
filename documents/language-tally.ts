import { detectLanguage, ENGLISH } from '../shared/shard/keyword/languages.ts'

const SAMPLED_MAX = 200
/** A page opens with its title and badges, which tell little. */
const SKIPPED_CHARS_MAX = 500

/** Counts the languages of the first documents that it is shown. */
export class LanguageTally {
  #english = 0
  #other = 0

  get isFull(): boolean {
    return this.#english + this.#other >= SAMPLED_MAX
  }

  get isMostlyNotEnglish(): boolean {
    return this.#other > this.#english
  }

  add({ text, format }: { text: string; format?: string }): void {
    if (this.isFull) return
    const opening = text.slice(0, 20_000).replace(/```.*?```|https?:\S+/gs, ' ')
    const prose = format === 'html' ? opening.replace(/<pre>.*?<\/pre>|<[^>]*>/gs, ' ') : opening
    const language = detectLanguage(prose.slice(Math.min(SKIPPED_CHARS_MAX, prose.length / 4)))
    if (language === ENGLISH) this.#english += 1
    else if (language !== undefined) this.#other += 1
  }
}
