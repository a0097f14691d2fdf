import { hasCode } from '../../shared/base/errors.ts'
import type { SearchRequest } from '../../shared/wire/search.ts'
import { AnswerView } from './answer-view.ts'
import type { Connection } from './connection.ts'
import { byId, showProblem } from './dom.ts'
import type { PassageList } from './passage-list.ts'
import type { QueryForm } from './query-form.ts'
import { StagesView } from './stages-view.ts'

/** Sends one query at a time, and shows what comes back. */
export class Querying {
  readonly #connection: Connection
  readonly #passages: PassageList
  readonly #answer: AnswerView
  readonly #stages = new StagesView()
  readonly #form = byId('query-form', HTMLFormElement)
  readonly #status = byId('status', HTMLElement)
  readonly #problem = byId('problem', HTMLElement)
  readonly #queryForm: QueryForm
  #running = new AbortController()

  constructor(connection: Connection, queryForm: QueryForm, passages: PassageList) {
    this.#connection = connection
    this.#queryForm = queryForm
    this.#passages = passages
    this.#answer = new AnswerView((sources, number) => passages.reveal(sources, number))
  }

  /** Sends the query with the options as they are now, so that what shows is never the result of something else. */
  async send(writeToken?: string): Promise<void> {
    const { action } = this.#queryForm
    if (action === undefined) return
    this.stop()
    this.#running = new AbortController()
    const { signal } = this.#running
    this.#answer.hide()
    this.#passages.clear()
    this.#stages.markOld()
    byId('welcome', HTMLElement).hidden = true
    this.#problem.hidden = true
    this.#form.ariaBusy = 'true'
    this.#status.textContent = 'Searching.'
    try {
      const sent = { ...this.#queryForm.read(), writeToken }
      if (sent.query === '') return this.#clear()
      this.#status.textContent = await (action === 'ask'
        ? this.#ask(sent, signal)
        : this.#search(sent, signal))
    } catch (error) {
      if (signal.aborted) return
      this.#status.textContent = ''
      this.#stages.clear()
      showProblem(this.#problem, error)
      if (hasCode(error, 'unauthorized')) this.#connection.askForToken()
    }
    this.stop()
  }

  startAnew(): void {
    this.#clear()
    this.#answer.reset()
  }

  stop(): void {
    this.#running.abort()
    this.#answer.breakOff()
    this.#form.ariaBusy = 'false'
  }

  #clear(): void {
    this.stop()
    this.#passages.clear()
    this.#stages.clear()
    this.#problem.hidden = true
    this.#status.textContent = ''
    byId('welcome', HTMLElement).hidden = false
  }

  async #search(request: SearchRequest, signal: AbortSignal): Promise<string> {
    const startedAtMs = performance.now()
    const { candidates, metrics } = await this.#connection
      .client()
      .search({ ...request, highlight: true }, { signal })
    signal.throwIfAborted()
    this.#stages.show(metrics, { roundTripMs: performance.now() - startedAtMs })
    this.#passages.showResults(candidates)
    return `Results: ${candidates.length}.`
  }

  async #ask(request: SearchRequest, signal: AbortSignal): Promise<string> {
    const startedAtMs = performance.now()
    let firstTextMs: number | undefined
    let answer = ''
    const history = this.#answer.begin(request.query)
    for await (const { event, data } of this.#connection
      .client()
      .streamAnswer({ ...request, history }, { signal })) {
      signal.throwIfAborted()
      const elapsedMs = performance.now() - startedAtMs
      if (event === 'sources') {
        this.#answer.useSources(data.sources)
        this.#passages.showSources(data.sources)
      } else if (event === 'delta') {
        firstTextMs ??= elapsedMs
        this.#answer.append(data.text)
      } else {
        answer = data.answer
        this.#answer.finish(data)
        this.#stages.show(data.metrics, {
          roundTripMs: elapsedMs,
          firstTextMs,
          generated: data.generator === 'llm',
        })
      }
    }
    return answer
  }
}
