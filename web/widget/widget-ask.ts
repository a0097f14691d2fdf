/** The conversation. It is a script of its own, loaded at the first question. */

import { button, element, isComposing } from '../parts/dom.ts'
import { historyOf } from '../parts/history.ts'
import { ExchangeView } from './exchange-view.ts'
import type { Host } from './host.ts'
import { BACK, CLOSE, icon } from './icons.ts'
import css from './widget-ask.css'

const QUESTION_CHARS_MAX = 2000

export class AskView {
  readonly element: HTMLElement
  readonly #host: Host
  readonly #log: HTMLElement
  readonly #input: HTMLInputElement
  readonly #submit: HTMLButtonElement
  readonly #status = element('p', { className: 'unseen', role: 'status' })
  #exchanges: ExchangeView[] = []
  #running: AbortController | undefined

  constructor(host: Host, { back, close }: Record<'back' | 'close', () => void>) {
    const { say } = host
    this.#host = host
    host.addStyles(css)
    this.#log = element('div', {
      className: 'log',
      role: 'region',
      ariaLabel: say('conversation'),
      tabIndex: 0,
    })
    this.#input = element('input', {
      ...{ autocomplete: 'off', enterKeyHint: 'send', maxLength: QUESTION_CHARS_MAX },
      onkeydown: (event) => {
        if (event.key === 'Enter' && !isComposing(event)) this.#askTyped()
      },
    })
    this.#submit = button(
      { className: 'primary', onclick: () => this.stop() || this.#askTyped() },
      say('send'),
    )
    const bar = element(
      'div',
      { className: 'bar' },
      button({ className: 'icon back', ariaLabel: say('back'), onclick: back }, icon(BACK)),
      element('h2', {}, say('ask')),
      button({ className: 'plain', onclick: () => this.begin() }, say('newConversation')),
      button({ className: 'icon', ariaLabel: say('close'), onclick: close }, icon(CLOSE)),
    )
    const composer = element('div', { className: 'composer' }, this.#input, this.#submit)
    this.element = element('div', { className: 'view asking' }, bar, this.#log, this.#status, composer)
  }

  /** Starts a conversation. The question that began the current one returns to it. */
  begin(question?: string): void {
    this.focus()
    const [first, second] = this.#exchanges
    if ((first?.isWhole || second) && first.question === question) return
    this.stop()
    this.#exchanges = []
    this.#log.replaceChildren()
    this.#input.placeholder = this.#input.ariaLabel = this.#host.say('ask')
    if (question) void this.#ask(question)
  }

  focus(): void {
    this.#input.focus()
  }

  /** Says whether an answer was under way. What has arrived stays. */
  stop(): boolean {
    const running = this.#running
    running?.abort()
    this.#running = undefined
    this.#submit.textContent = this.#host.say('send')
    return running !== undefined
  }

  #askTyped(): void {
    const question = this.#input.value.trim()
    this.#input.focus()
    if (question === '') return
    this.#input.value = ''
    void this.#ask(question)
  }

  async #ask(question: string): Promise<void> {
    const { say } = this.#host
    this.stop()
    const running = new AbortController()
    this.#running = running
    const history = historyOf(this.#exchanges)
    const exchange: ExchangeView = new ExchangeView(this.#host, question, () => {
      exchange.element.remove()
      this.#exchanges = this.#exchanges.filter((other) => other !== exchange)
      this.#input.focus()
      void this.#ask(question)
    })
    this.#exchanges.push(exchange)
    this.#log.append(exchange.element)
    this.#log.scrollTop = this.#log.scrollHeight
    this.#submit.textContent = say('stop')
    this.#input.placeholder = this.#input.ariaLabel = say('followUp')
    this.#status.textContent = say('waiting')
    const outcome = await exchange.answerWith(history, running.signal)
    if (this.#running === running) this.stop()
    // A screen reader is told once, and not of every word.
    if (this.#running === undefined) this.#status.textContent = outcome
  }
}
