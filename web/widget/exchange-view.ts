import { readAnswerStream } from '../../shared/client/answer-stream.ts'
import type { AnswerResponse, Source, Turn } from '../../shared/wire/answer.ts'
import { AnswerBody } from '../parts/answer-body.ts'
import { button, element, outboundLink, withMarks } from '../parts/dom.ts'
import type { Exchange } from '../parts/history.ts'
import { copyButton } from '../parts/markdown.ts'
import { placeOf } from '../parts/text.ts'
import { feedbackControls } from './feedback.ts'
import type { Host } from './host.ts'

/** A question, and its answer with its sources. */
export class ExchangeView implements Exchange {
  readonly element: HTMLElement
  readonly question: string
  isWhole = false
  readonly #host: Host
  readonly #retry: () => void
  readonly #body: AnswerBody
  readonly #note: HTMLElement
  readonly #list: HTMLElement
  readonly #items = new Map<number, HTMLElement>()
  #sources: Source[] = []

  constructor(host: Host, question: string, retry: () => void) {
    const { say } = host
    this.#host = host
    this.question = question
    this.#retry = retry
    this.#body = new AnswerBody({ citation: (number) => this.#citation(number), strings: this.#copyStrings })
    this.#note = element('p', { className: 'note waiting' }, say('waiting'))
    this.#list = element('ul', { className: 'sources', ariaLabel: say('sources'), hidden: true })
    const asked = element('h3', { dir: 'auto' }, question)
    this.element = element(
      'div',
      { className: 'exchange' },
      asked,
      this.#body.element,
      this.#note,
      this.#list,
    )
  }

  get answer(): string {
    return this.#body.text
  }

  get #copyStrings(): Record<'copy' | 'copied', string> {
    return { copy: this.#host.say('copy'), copied: this.#host.say('copied') }
  }

  /** Resolves to what should be read out. */
  async answerWith(history: Turn[], signal: AbortSignal): Promise<string> {
    const { say, post, filter, problemText } = this.#host
    this.element.ariaBusy = 'true'
    try {
      const response = await post(
        '/v1/answer',
        { query: this.question, history, filter: filter(), stream: true },
        signal,
      )
      for await (const { event, data } of readAnswerStream(response.body, signal)) {
        this.#note.hidden = true
        if (event === 'delta') this.#body.append(data.text)
        else this.#useSources(data.sources)
        if (event === 'done') this.#finish(data)
      }
      return this.answer
    } catch (error) {
      const message = signal.aborted ? say('stopped') : problemText(error)
      this.#tell(message, signal.aborted ? '' : 'problem')
      this.#note.append(' ', button({ className: 'plain', onclick: this.#retry }, say('retry')))
      return message
    } finally {
      this.element.ariaBusy = 'false'
    }
  }

  #useSources(sources: Source[]): void {
    this.#sources = sources
    this.#body.sourceNumbers = sources.map(({ n }) => n)
  }

  #tell(message: string, kind = ''): void {
    Object.assign(this.#note, { textContent: message, className: `note ${kind}`, hidden: false })
  }

  #finish({ answer, citations, generator, finishReason, metrics }: AnswerResponse): void {
    const { say } = this.#host
    this.isWhole = true
    this.#body.show(generator === 'none' ? say('noAnswer') : answer, citations)
    if (generator === 'extractive') this.#tell(say('quoted'))
    if (finishReason === 'length') this.#tell(say('cut'))
    // An answer that cites nothing was still written from its sources.
    for (const { n } of citations.length > 0 ? citations.toSorted((a, b) => a.n - b.n) : this.#sources)
      this.#list.append(this.#item(n))
    const copy = copyButton(() => this.answer, this.#copyStrings)
    this.element.append(
      element('div', { className: 'actions' }, copy, ...feedbackControls(this.#host, metrics.requestId)),
    )
  }

  #nameOf(source: Source | undefined): string {
    return source
      ? [source.title || source.documentId, placeOf(source, this.#host.say('page'))]
          .filter(Boolean)
          .join(' › ')
      : ''
  }

  /** A source with an address is a link. Any other shows its passage here. */
  #item(number: number): HTMLElement {
    const source = this.#sources.find(({ n }) => n === number)
    const href = this.#host.linkTo(source?.url)
    const label = [
      element('span', { className: 'number' }, String(number)),
      ' ',
      element('bdi', {}, this.#nameOf(source)),
    ]
    const passage = element('p', { dir: 'auto' }, ...withMarks(source?.passage ?? '', source?.kept ?? []))
    const item =
      this.#items.get(number) ??
      element(
        'li',
        {},
        href
          ? outboundLink({ href }, ...label)
          : element('details', {}, element('summary', {}, ...label), passage),
      )
    this.#items.set(number, item)
    this.#list.hidden = false
    return item
  }

  #citation(number: number): HTMLElement {
    const source = this.#sources.find(({ n }) => n === number)
    const href = this.#host.linkTo(source?.url)
    const common = {
      className: 'number',
      ariaLabel: this.#host.say('source', { number }),
      title: this.#nameOf(source),
    }
    const onclick = (): void => {
      const item = this.#item(number)
      if (!item.isConnected) this.#list.append(item)
      item.querySelector('details')?.toggleAttribute('open', true)
      item.querySelector('summary')?.focus()
    }
    return href
      ? outboundLink({ ...common, href }, String(number))
      : button({ ...common, onclick }, String(number))
  }
}
