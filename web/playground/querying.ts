import { hasCode } from '../../shared/base/errors.ts'
import type { SearchRequest } from '../../shared/wire/search.ts'
import { AnswerView } from './answer-view.ts'
import type { Connection } from './connection.ts'
import { byId, showProblem } from './dom.ts'
import type { PassageList } from './passage-list.ts'
import { StagesView } from './stages-view.ts'

export type Action = 'ask' | 'search'

/** Sends one query at a time, and shows what comes back. */
export class Querying {
  readonly #connection: Connection
  readonly #passages: PassageList
  readonly #answer: AnswerView
  readonly #stages = new StagesView()
  readonly #form = byId('query-form', HTMLFormElement)
  readonly #status = byId('status', HTMLElement)
  readonly #problem = byId('problem', HTMLElement)
  #last: { action: Action; request: SearchRequest } | undefined
  #running = new AbortController()

  constructor(connection: Connection, passages: PassageList) {
    this.#connection = connection
    this.#passages = passages
    this.#answer = new AnswerView((number) => passages.reveal(number))
  }

  async send(action: Action, request: SearchRequest, writeToken?: string): Promise<void> {
    this.stop()
    this.#last = { action, request }
    this.#running = new AbortController()
    const { signal } = this.#running
    this.#answer.clear()
    this.#passages.clear()
    this.#stages.markOld()
    byId('welcome', HTMLElement).hidden = true
    this.#problem.hidden = true
    this.#form.ariaBusy = 'true'
    this.#status.textContent = 'Searching.'
    try {
      const sent = { ...request, writeToken }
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

  /** Sends the last query again, to see what another region, token or version makes of it. */
  async repeat(writeToken?: string): Promise<void> {
    if (this.#last) await this.send(this.#last.action, this.#last.request, writeToken)
  }

  stop(): void {
    this.#running.abort()
    this.#answer.breakOff()
    this.#form.ariaBusy = 'false'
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
    this.#answer.begin()
    for await (const { event, data } of this.#connection.client().streamAnswer(request, { signal })) {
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
