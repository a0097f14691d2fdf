import type { Citation } from '../../shared/wire/answer.ts'
import { withCitationsMarked } from './citations.ts'
import { element } from './dom.ts'
import { markdownBlocks, type Rendering, render } from './markdown.ts'

/** Makes `old` look like `next`, and keeps the nodes that already do. */
function patch(old: Node, next: Node): void {
  const wanted = [...next.childNodes]
  for (const extra of [...old.childNodes].slice(wanted.length)) extra.remove()
  for (const [at, node] of wanted.entries()) {
    const own = old.childNodes[at]
    if (own === undefined) old.appendChild(node)
    else if (own.isEqualNode(node)) continue
    // A block of code is replaced whole, since its button holds its text.
    else if (/^(?:P|UL|OL|LI)$/.test(node.nodeName) && own.cloneNode().isEqualNode(node.cloneNode()))
      patch(own, node)
    else own.replaceWith(node)
  }
}

/** An answer as it streams in. What has not changed stays, so a citation can be used while the rest arrives. */
export class AnswerBody {
  readonly element: HTMLElement = element('div', { className: 'markdown' })
  sourceNumbers: number[] = []
  text = ''
  readonly #rendering: Rendering
  #frame = 0

  constructor(rendering: Rendering) {
    this.#rendering = rendering
  }

  /** Shown at the next frame: tokens can come much faster. */
  append(text: string): void {
    this.text += text
    this.#frame ||= requestAnimationFrame(() => this.show(this.text))
  }

  show(text: string, citations?: readonly Citation[]): void {
    cancelAnimationFrame(this.#frame)
    this.#frame = 0
    this.text = text
    const blocks = markdownBlocks(withCitationsMarked(text, this.sourceNumbers, citations))
    patch(this.element, element('div', {}, ...render(blocks, this.#rendering)))
  }
}
