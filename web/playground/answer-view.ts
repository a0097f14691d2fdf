import type { AnswerResponse, Citation, Source } from '../../shared/wire/answer.ts'
import { byId, element } from './dom.ts'
import { type AnswerPiece, answerPieces } from './text.ts'

const GENERATORS: Record<AnswerResponse['generator'], string> = {
  llm: 'Written by the LLM',
  extractive: 'Extractive: quoted from the sources',
  none: 'Nothing relevant was found',
}

/** The answer as it streams in, with a button for each citation. */
export class AnswerView {
  readonly #onCite: (number: number) => void
  readonly #card = byId('answer-card', HTMLElement)
  readonly #body = byId('answer', HTMLElement)
  readonly #note = byId('generator', HTMLElement)
  #sourceNumbers = new Set<number>()
  #text = ''
  #pieces: AnswerPiece[] = []

  constructor(onCite: (number: number) => void) {
    this.#onCite = onCite
  }

  clear(): void {
    this.#card.hidden = true
    this.#card.ariaBusy = 'false'
    this.#note.textContent = ''
    this.#render('')
  }

  begin(): void {
    this.#card.hidden = false
    this.#card.ariaBusy = 'true'
  }

  useSources(sources: readonly Source[]): void {
    this.#sourceNumbers = new Set(sources.map(({ n }) => n))
  }

  append(text: string): void {
    this.#render(this.#text + text)
  }

  finish({ answer, citations, generator, finishReason }: AnswerResponse): void {
    this.#render(answer, citations)
    this.#card.ariaBusy = 'false'
    this.#note.textContent =
      GENERATORS[generator] + (finishReason === 'length' ? ', and cut at its limit' : '')
  }

  /** What has arrived stays, marked as unfinished. */
  breakOff(): void {
    if (this.#card.ariaBusy !== 'true') return
    this.#card.ariaBusy = 'false'
    this.#card.hidden = this.#text === ''
    this.#note.textContent = 'Unfinished'
  }

  /** Replaces only the pieces that changed, so that a citation can be clicked while the rest streams. */
  #render(text: string, citations?: readonly Citation[]): void {
    const pieces = answerPieces(text, this.#sourceNumbers, citations)
    const before = this.#pieces
    let same = 0
    while (same < pieces.length && JSON.stringify(pieces[same]) === JSON.stringify(before[same])) same += 1
    for (const node of [...this.#body.childNodes].slice(same)) node.remove()
    this.#body.append(...pieces.slice(same).map((piece) => this.#node(piece)))
    this.#text = text
    this.#pieces = pieces
  }

  #node(piece: AnswerPiece): Node {
    if ('text' in piece) return element(piece.isCode ? 'code' : 'span', {}, piece.text)
    const { citation } = piece
    const properties = {
      className: 'number',
      ariaLabel: `Source ${citation}`,
      onclick: () => this.#onCite(citation),
    }
    return element('button', properties, String(citation))
  }
}
