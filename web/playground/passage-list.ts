import type { Source } from '../../shared/wire/answer.ts'
import type { Candidate, Span } from '../../shared/wire/search.ts'
import { byId, element } from './dom.ts'
import { markedPieces, webLink } from './text.ts'

interface Entry {
  candidate: Candidate
  number: number
  text: string
  marks: readonly Span[]
  open: boolean
}

function placeOf({ title, headings, page }: Candidate): string {
  return [...headings.filter((heading) => heading !== title), ...(page ? [`page ${page}`] : [])].join(' › ')
}

function origin({ url, documentId }: Candidate): HTMLElement {
  const href = webLink(url)
  if (href === undefined) return element('span', { className: 'origin' }, url ?? documentId)
  return element('a', { className: 'origin', href, target: '_blank', rel: 'noopener noreferrer' }, href)
}

/** An answer's sources, or a search's results. */
export class PassageList {
  /** Absent where documents cannot be edited. */
  onEdit: ((candidate: Candidate) => void) | undefined
  readonly #section = byId('passages-section', HTMLElement)
  readonly #list = byId('passages', HTMLOListElement)
  readonly #byNumber = new Map<number, HTMLDetailsElement>()

  clear(): void {
    this.#section.hidden = true
    this.#list.replaceChildren()
    this.#byNumber.clear()
  }

  showSources(sources: readonly Source[]): void {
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

  reveal(number: number): void {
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
    const pieces = markedPieces(text, marks).map(({ text, isMarked }) =>
      isMarked ? element('mark', {}, text) : text,
    )
    const edit = { className: 'small', ariaLabel: `Edit ${title}`, onclick: () => onEdit?.(candidate) }
    const details = element(
      'details',
      { className: 'passage', open },
      summary,
      element('p', { dir: 'auto' }, ...pieces),
      element('div', { className: 'row' }, origin(candidate), onEdit && element('button', edit, 'Edit')),
    )
    this.#byNumber.set(number, details)
    return details
  }
}
