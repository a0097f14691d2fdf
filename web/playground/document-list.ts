import type { DocumentSummary } from '../../shared/wire/changes.ts'
import { button, element } from '../parts/dom.ts'
import type { Connection } from './connection.ts'
import { byId, showProblem } from './dom.ts'

const LOADED_MAX = 10_000
const SHOWN_MAX = 50

/** The tenant's documents, the last changed first. */
export class DocumentList {
  readonly #connection: Connection
  readonly #onOpen: (id: string) => void
  readonly #list = byId('documents', HTMLElement)
  readonly #note = byId('documents-note', HTMLElement)
  readonly #problem = byId('documents-problem', HTMLElement)
  readonly #find = byId('documents-find', HTMLInputElement)
  #documents: DocumentSummary[] = []
  #loading = new AbortController()

  constructor(connection: Connection, onOpen: (id: string) => void) {
    this.#connection = connection
    this.#onOpen = onOpen
    byId('documents-card', HTMLElement).hidden = false
    this.#find.addEventListener('input', () => this.#show())
    void this.load()
  }

  async load(): Promise<void> {
    this.#loading.abort()
    this.#loading = new AbortController()
    const { signal } = this.#loading
    const documents: DocumentSummary[] = []
    this.#problem.hidden = true
    try {
      for await (const each of this.#connection.lacksToken
        ? []
        : this.#connection.client().listDocuments({ signal }))
        if (documents.push(each) === LOADED_MAX) break
    } catch (error) {
      if (!signal.aborted) showProblem(this.#problem, error)
    }
    if (signal.aborted) return
    this.#documents = documents.reverse()
    this.#show()
  }

  #show(): void {
    const wanted = this.#find.value.trim().toLowerCase()
    const matching = this.#documents.filter(({ id, title }) =>
      `${id} ${title ?? ''}`.toLowerCase().includes(wanted),
    )
    const item = ({ id, title, regions }: DocumentSummary): HTMLElement => {
      const about = element(
        'span',
        { className: 'note' },
        [title && id, regions.join(', ')].filter(Boolean).join(' · '),
      )
      return element(
        'li',
        {},
        button({ onclick: () => this.#onOpen(id) }, element('bdi', {}, title || id), ' ', about),
      )
    }
    this.#list.replaceChildren(...matching.slice(0, SHOWN_MAX).map(item))
    const total = `${this.#documents.length.toLocaleString('en')}${this.#documents.length === LOADED_MAX ? ' or more' : ''}`
    this.#note.textContent = `${Math.min(matching.length, SHOWN_MAX)} of ${total}`
  }
}
