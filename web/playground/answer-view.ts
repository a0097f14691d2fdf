import type { AnswerResponse, Source, Turn } from '../../shared/wire/answer.ts'
import { AnswerBody } from '../parts/answer-body.ts'
import { button, element } from '../parts/dom.ts'
import { type Exchange, historyOf } from '../parts/history.ts'
import { byId } from './dom.ts'

const GENERATORS: Record<AnswerResponse['generator'], string> = {
  llm: 'Written by the LLM',
  extractive: 'Extractive: quoted from the sources',
  none: 'Nothing relevant was found',
}

interface Shown {
  question: string
  body: AnswerBody
  sources: readonly Source[]
}

/** The conversation: earlier answers, and under them the one that streams in. */
export class AnswerView {
  readonly #onCite: (sources: readonly Source[], number: number) => void
  readonly #card = byId('answer-card', HTMLElement)
  readonly #earlierList = byId('earlier', HTMLElement)
  readonly #question = byId('question', HTMLElement)
  readonly #answer = byId('answer', HTMLElement)
  readonly #note = byId('generator', HTMLElement)
  #earlier: Exchange[] = []
  #current: Shown | undefined

  constructor(onCite: (sources: readonly Source[], number: number) => void) {
    this.#onCite = onCite
  }

  /** The conversation is kept, and shows again at the next question. */
  hide(): void {
    this.#card.hidden = true
  }

  reset(): void {
    this.hide()
    this.#earlier = []
    this.#current = undefined
    this.#earlierList.replaceChildren()
  }

  /** Returns what came before. The same question again replaces its answer, as after a change of region or mode. */
  begin(question: string): Turn[] {
    const last = this.#current
    if (last && last.question !== question && last.body.text !== '') {
      this.#earlier.push({ question: last.question, answer: last.body.text })
      this.#earlierList.append(
        element('li', {}, element('h3', { dir: 'auto' }, last.question), last.body.element),
      )
    }
    const citation = (number: number): Node =>
      button(
        {
          className: 'number',
          ariaLabel: `Source ${number}`,
          onclick: () => this.#onCite(shown.sources, number),
        },
        String(number),
      )
    const shown: Shown = {
      question,
      sources: [],
      body: new AnswerBody({ citation, strings: { copy: 'Copy', copied: 'Copied' } }),
    }
    this.#current = shown
    this.#question.textContent = question
    this.#answer.replaceChildren(shown.body.element)
    this.#note.textContent = ''
    this.#card.hidden = false
    this.#card.ariaBusy = 'true'
    this.#question.scrollIntoView({ block: 'nearest' })
    return historyOf(this.#earlier)
  }

  useSources(sources: readonly Source[]): void {
    if (!this.#current) return
    this.#current.sources = sources
    this.#current.body.sourceNumbers = sources.map(({ n }) => n)
  }

  append(text: string): void {
    this.#current?.body.append(text)
  }

  finish({ answer, citations, generator, finishReason }: AnswerResponse): void {
    this.#current?.body.show(answer, citations)
    this.#card.ariaBusy = 'false'
    this.#note.textContent =
      GENERATORS[generator] + (finishReason === 'length' ? ', and cut at its limit' : '')
  }

  /** What has arrived stays, marked as unfinished. */
  breakOff(): void {
    if (this.#card.ariaBusy !== 'true') return
    this.#card.ariaBusy = 'false'
    this.#card.hidden = !this.#current?.body.text && this.#earlier.length === 0
    this.#note.textContent = 'Unfinished'
  }
}
