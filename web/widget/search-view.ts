import type { Candidate, SearchRequest, SearchResponse } from '../../shared/wire/search.ts'
import { button, type Child, element, isComposing, withMarks } from '../parts/dom.ts'
import { placeOf } from '../parts/text.ts'
import { FacetBar } from './facets.ts'
import type { Host } from './host.ts'
import { CLOSE, icon, SEARCH, SPARK } from './icons.ts'
import { group, Listbox, withKey } from './listbox.ts'
import type { RecentSearches } from './recent.ts'
import { type Outcome, Searcher } from './searcher.ts'

const QUERY_CHARS_MAX = 1000
/** Only a wait that can be felt is shown. A delayed CSS transition would cost frames at every key. */
const LATE_MS = 300
const REQUEST = {
  prefix: true,
  relevantOnly: true,
  topK: 10,
  maxPerDocument: 3,
  fields: ['documentId', 'title', 'url', 'headings', 'page', 'snippet'],
} satisfies Partial<SearchRequest>

export interface SearchActions {
  recent: RecentSearches
  facetFields(): string[]
  /** Undefined where answers are turned off. */
  ask: ((question: string) => void) | undefined
  /** Says whether the link should be followed. */
  choose(hit: Candidate, href: string | undefined): boolean
  close(): void
}

/** The field, and under it the results as one types. */
export class SearchView {
  readonly element: HTMLElement
  readonly input: HTMLInputElement
  readonly facets: FacetBar = new FacetBar((byMouse) => {
    if (byMouse) this.input.focus()
    this.#search()
  })
  readonly #host: Host
  readonly #actions: SearchActions
  readonly #searcher: Searcher
  readonly #list: Listbox
  readonly #message = element('p', { className: 'message', role: 'status' })
  readonly #count = element('p', { className: 'unseen', role: 'status' })
  /** Enter came before the results of what was typed. */
  #opensFirst = false
  #hasMoved = false
  #lateTimer: number | undefined

  constructor(host: Host, actions: SearchActions) {
    const { say } = host
    this.#host = host
    this.#actions = actions
    this.#searcher = new Searcher(host, (outcome) => this.#show(outcome))
    const label = say(actions.ask ? 'placeholder' : 'button')
    this.input = element('input', {
      ...{
        role: 'combobox',
        ariaAutoComplete: 'list',
        ariaLabel: label,
        placeholder: label,
        enterKeyHint: 'go',
      },
      ...{ autocomplete: 'off', autocapitalize: 'off', spellcheck: false, maxLength: QUERY_CHARS_MAX },
      oninput: () => this.#search(),
      onkeydown: (event) => this.#onKey(event),
    })
    this.#list = new Listbox(this.input, say('results'))
    const close = button({ className: 'icon', ariaLabel: say('close'), onclick: actions.close }, icon(CLOSE))
    const bar = element('div', { className: 'bar' }, icon(SEARCH), this.input, close)
    const keys = element('p', { className: 'keys', ariaHidden: 'true', dir: 'auto' }, say('keys'))
    this.element = element(
      'div',
      { className: 'view' },
      bar,
      this.facets.element,
      this.#message,
      this.#count,
      this.#list.element,
      keys,
    )
  }

  /** Asks again, since the documents or the user may have changed. */
  refresh(): void {
    this.#searcher.forget()
    this.#list.show([], -1)
    this.#search()
  }

  pause(): void {
    this.#searcher.cancel()
    this.#showWaiting()
    this.#opensFirst = false
  }

  get #query(): string {
    return this.input.value.trim()
  }

  #search(): void {
    ;[this.#opensFirst, this.#hasMoved] = [false, false]
    if (this.#query === '') {
      this.#showRecent()
      this.#showWaiting()
      return
    }
    const facets = this.#actions.facetFields()
    const query = this.input.value.trimStart()
    try {
      const filter = this.#host.filter()
      this.#searcher.search({ ...REQUEST, query, filter, facets: facets.length > 0 ? facets : undefined })
    } catch (error) {
      this.showProblem(error)
    }
    this.#showWaiting()
  }

  #showWaiting(): void {
    if (this.#searcher.isWaiting) {
      this.#lateTimer ??= setTimeout(() => this.element.classList.add('late'), LATE_MS)
      return
    }
    clearTimeout(this.#lateTimer)
    this.#lateTimer = undefined
    this.element.classList.remove('late')
  }

  #onKey(event: KeyboardEvent): void {
    if (isComposing(event)) return
    if (event.key === 'ArrowDown' || event.key === 'ArrowUp') {
      this.#hasMoved = true
      this.#list.move(event.key === 'ArrowDown' ? 1 : -1)
    } else if (event.key !== 'Enter') return
    else if ((event.ctrlKey || event.metaKey) && this.#actions.ask) this.#ask()
    else if (this.#searcher.isWaiting && !this.#hasMoved) this.#opensFirst = true
    else if (this.#message.classList.contains('problem') && !this.#hasMoved) this.#search()
    else this.#list.active?.click()
    event.preventDefault()
  }

  #say(message: string, kind = ''): void {
    this.#message.className = `message ${kind}`
    this.#message.replaceChildren(...(message ? [element('bdi', {}, message)] : []))
  }

  #showRecent(): void {
    const { say } = this.#host
    const { recent } = this.#actions
    this.#searcher.cancel()
    const option = (text: string, className: string, act: () => void): HTMLElement => {
      const onclick = (): void => {
        act()
        this.#search()
      }
      return element('div', { role: 'option', className, onclick }, element('bdi', {}, text))
    }
    const options = recent.queries.map((query) =>
      option(query, '', () => this.input.setRangeText(query, 0, QUERY_CHARS_MAX, 'end')),
    )
    const clear = option(say('clearRecent'), 'quiet', () => Object.assign(recent, { queries: [] }))
    this.#list.show(options.length > 0 ? [group(say('recent'), [...options, clear])] : [], -1)
    this.#say(options.length > 0 ? '' : say('start'), 'empty')
    this.#count.textContent = ''
    this.facets.show()
  }

  #show(outcome: Outcome): void {
    const { say } = this.#host
    const query = outcome.request.query.trim()
    this.#showWaiting()
    const ask =
      this.#actions.ask &&
      element(
        'div',
        { role: 'option', className: 'ask', onclick: () => this.#ask() },
        icon(SPARK),
        element('b', {}, say('ask')),
        ' ',
        element('bdi', {}, query),
      )
    if ('error' in outcome) {
      this.#opensFirst = false
      this.showProblem(outcome.error)
      return
    }
    const { candidates, correctedQuery, facets } = outcome.response
    const groups = this.#groups(outcome.response)
    const chosen = this.#hasMoved && this.#list.active
    this.#list.show([ask && withKey('ask', ask), ...groups], ask ? 1 : 0)
    if (chosen) this.#list.returnTo(chosen)
    this.facets.show(facets)
    this.#count.textContent =
      groups.length > 0
        ? say('resultCount', { count: groups.reduce((sum, each) => sum + each.children.length - 1, 0) })
        : ''
    if (candidates.length === 0) this.#say(say('noResults', { query }), 'empty')
    else this.#say(correctedQuery ? say('corrected', { query: correctedQuery }) : '')
    if (this.#opensFirst && outcome.isLatest && candidates.length > 0) this.#list.active?.click()
  }

  /** A page stands where its best passage does, and has each section once. */
  #groups({ candidates }: SearchResponse): HTMLElement[] {
    const pages = new Map<string, Map<string, Candidate>>()
    for (const hit of candidates) {
      const sections = pages.get(hit.documentId) ?? new Map<string, Candidate>()
      const place = placeOf(hit, this.#host.say('page'))
      pages.set(hit.documentId, sections.has(place) ? sections : sections.set(place, hit))
    }
    return [...pages].map(([id, sections]) => {
      const options = [...sections].map(([place, hit]) => withKey(`${id}#${place}`, this.#option(hit, place)))
      return group([...sections.values()][0].title || id, options)
    })
  }

  #option(hit: Candidate, place: string): HTMLElement {
    const href = this.#host.linkTo(hit.url)
    const { text = '', highlights = [] } = hit.snippet ?? {}
    const onclick = (event: MouseEvent): void => {
      this.#rememberQuery()
      const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey
      if (!opensElsewhere && !this.#actions.choose(hit, href)) event.preventDefault()
    }
    const children: Child[] = [
      element('span', { className: 'place', dir: 'auto' }, place || hit.title || hit.documentId),
      element('span', { className: 'snippet', dir: 'auto' }, ...withMarks(text, highlights)),
    ]
    return element('a', { role: 'option', tabIndex: -1, onclick, ...(href && { href }) }, ...children)
  }

  #ask(): void {
    if (this.#query === '') return
    this.#rememberQuery()
    this.pause()
    this.#actions.ask?.(this.#query)
  }

  #rememberQuery(): void {
    this.#actions.recent.queries = [this.#query, ...this.#actions.recent.queries]
  }

  showProblem(error: unknown): void {
    this.#say(this.#host.problemText(error), 'problem')
    this.#list.show([], -1)
    this.#count.textContent = ''
    this.facets.show()
    addEventListener('online', this.#retry, { once: true })
  }

  readonly #retry = (): void => {
    if (this.element.offsetParent !== null) this.#search()
  }
}
