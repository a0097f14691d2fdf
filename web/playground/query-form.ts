import type { SearchMode, SearchRequest } from '../../shared/wire/search.ts'
import { isComposing } from '../parts/dom.ts'
import { byId } from './dom.ts'
import { FilterField } from './filter-field.ts'

export type Action = 'ask' | 'search'

const RERANK: Record<string, SearchRequest['rerank']> = { on: true, off: false, full: 'full' }

const typed = (id: string): string => byId(id, HTMLInputElement).value.trim()
const chosen = (id: string): string => byId(id, HTMLSelectElement).value

function budgetOf(text: string): number | undefined {
  if (/^\d*$/.test(text)) return text === '' ? undefined : Number(text)
  throw new Error('The budget must be a whole number of milliseconds, such as 200.')
}

/** The query, its options, and which of the two buttons Enter stands for. */
export class QueryForm {
  /** Undefined until something has been sent. */
  action: Action | undefined
  readonly filter: FilterField
  /** A question that is half typed is not asked just because an option changed. */
  #asked = ''
  #filterRead = ''

  /** `send` is also called when an option changes. */
  constructor(send: () => void) {
    const form = byId('query-form', HTMLFormElement)
    const buttons = [...form.querySelectorAll<HTMLButtonElement>('[type=submit]')]
    this.filter = new FilterField(send)
    form.addEventListener('submit', (event) => {
      event.preventDefault()
      this.action = event.submitter?.getAttribute('value') === 'search' ? 'search' : 'ask'
      this.#asked = typed('query')
      for (const each of buttons) each.classList.toggle('primary', each.value === this.action)
      send()
    })
    form.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter' || !(event.target instanceof HTMLInputElement) || isComposing(event)) return
      event.preventDefault()
      form.requestSubmit(buttons.find(({ value }) => value === this.action))
    })
    for (const select of form.querySelectorAll('select')) select.addEventListener('change', send)
    byId('filter', HTMLElement).addEventListener(
      'focusout',
      () => typed('filter') !== this.#filterRead && send(),
    )
  }

  clear(): void {
    this.#asked = ''
    byId('query', HTMLInputElement).value = ''
  }

  /** The edge judges the values, so that the page shows its real errors. */
  read(): SearchRequest {
    this.#filterRead = typed('filter')
    return {
      query: this.action === 'ask' ? this.#asked : typed('query'),
      mode: chosen('mode') as SearchMode,
      rerank: RERANK[chosen('rerank')],
      budgetMs: budgetOf(typed('budget')),
      cache: chosen('cache') === 'on',
      filter: this.filter.read(),
    }
  }
}
