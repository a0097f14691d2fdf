import type { Source } from '../../shared/wire/answer.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import type { Candidate, Span } from '../../shared/wire/search.ts'
import { button, element, outboundLink, withMarks } from '../parts/dom.ts'
import { placeOf, webLink } from '../parts/text.ts'
import { byId } from './dom.ts'

interface Entry {
  candidate: Candidate
  number: number
  text: string
  marks: readonly Span[]
  open: boolean
}

const VALUES_SHOWN_MAX = 12
const VALUE_CHARS_MAX = 60

/** Each value that a filter can ask for, with its path. */
function filterable(value: JsonValue, path: string): [string, JsonValue][] {
  if (Array.isArray(value)) return value.flatMap((item) => filterable(item, path))
  if (value !== null && typeof value === 'object')
    return Object.entries(value).flatMap(([key, inner]) =>
      filterable(inner, path === '' ? key : `${path}.${key}`),
    )
  return value === '' || String(value).length > VALUE_CHARS_MAX ? [] : [[path, value]]
}

/** A relative link would lead to this edge, which has no such page. */
function origin({ url, documentId }: Candidate): HTMLElement {
  const href = webLink(url)
  if (href === undefined) return element('span', { className: 'origin' }, url ?? documentId)
  return outboundLink({ className: 'origin', href }, href)
}

/** An answer's sources, or a search's results. */
export class PassageList {
  /** Absent where documents cannot be edited. */
  onEdit: ((candidate: Candidate) => void) | undefined
  onFilter: (field: string, value: JsonValue) => void = () => {}
  readonly #section = byId('passages-section', HTMLElement)
  readonly #list = byId('passages', HTMLOListElement)
  readonly #byNumber = new Map<number, HTMLDetailsElement>()
  #sources: readonly Source[] | undefined

  clear(): void {
    this.#section.hidden = true
    this.#list.replaceChildren()
    this.#byNumber.clear()
    this.#sources = undefined
  }

  showSources(sources: readonly Source[]): void {
    this.clear()
    this.#sources = sources
    if (sources.length === 0) return
    const entries = sources.map((source) => {
      const { n: number, passage: text, kept: marks } = source
      return { candidate: source, number, text, marks, open: false }
    })
    this.#show('Sources', 'Marked sentences were kept for the answer', entries)
  }

  showResults(candidates: readonly Candidate[]): void {
    const entries = candidates.map((candidate, index) => {
      const { text, highlights: marks = [] } = candidate
      return { candidate, number: index + 1, text, marks, open: true }
    })
    this.#show(candidates.length === 0 ? 'No passage matches' : 'Results', '', entries)
  }

  /** `sources` may be those of an earlier answer. */
  reveal(sources: readonly Source[], number: number): void {
    if (sources !== this.#sources) this.showSources(sources)
    for (const [own, details] of this.#byNumber) details.classList.toggle('cited', own === number)
    const details = this.#byNumber.get(number)
    if (details === undefined) return
    details.open = true
    details.querySelector('summary')?.focus({ preventScroll: true })
    details.scrollIntoView({ block: 'nearest' })
  }

  #show(heading: string, note: string, entries: readonly Entry[]): void {
    byId('passages-heading', HTMLElement).textContent = heading
    byId('passages-note', HTMLElement).textContent = note
    this.#list.replaceChildren(...entries.map((entry) => element('li', {}, this.#details(entry))))
    this.#section.hidden = false
  }

  #details({ candidate, number, text, marks, open }: Entry): HTMLDetailsElement {
    const { onEdit } = this
    const title = candidate.title || candidate.documentId
    const summary = element(
      'summary',
      {},
      element('span', { className: 'number' }, String(number)),
      element(
        'span',
        { className: 'place' },
        element('bdi', {}, title),
        ' ',
        element('bdi', { className: 'quiet' }, placeOf(candidate)),
      ),
      element('span', { className: 'score', title: 'Score' }, candidate.score.toFixed(2)),
    )
    const values = filterable(candidate.metadata, '')
      .slice(0, VALUES_SHOWN_MAX)
      .map(([field, value]) =>
        button(
          { className: 'chip', title: 'Filter by this', onclick: () => this.onFilter(field, value) },
          `${field}: ${value}`,
        ),
      )
    const edit = { className: 'small', ariaLabel: `Edit ${title}`, onclick: () => onEdit?.(candidate) }
    const details = element(
      'details',
      { className: 'passage', open },
      summary,
      element('p', { dir: 'auto' }, ...withMarks(text, marks)),
      element('div', { className: 'chips' }, ...values),
      element('div', { className: 'row' }, origin(candidate), onEdit && button(edit, 'Edit')),
    )
    this.#byNumber.set(number, details)
    return details
  }
}
