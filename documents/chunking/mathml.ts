import type { Attributes, HtmlListener } from './html-events.ts'
import { fraction, root, tidyFormula, withScripts } from './math.ts'

function spell(tag: string, attributes: Attributes, parts: string[]): string {
  const [first = '', second = '', third = ''] = parts
  switch (tag) {
    case 'mfrac':
      return /^0\D*$/.test(attributes.linethickness ?? '') ? `${first}; ${second}` : fraction(first, second)
    case 'msup':
    case 'mover':
      return withScripts(first, '', second)
    case 'msub':
    case 'munder':
    case 'msubsup':
    case 'munderover':
      return withScripts(first, second, third)
    case 'msqrt':
      return root(parts.join(''))
    case 'mroot':
      return root(first, second)
    case 'mfenced':
      return `${attributes.open ?? '('}${parts.join(', ')}${attributes.close ?? ')'}`
    case 'mtr':
      return parts.join(', ')
    case 'mtable':
      return parts.join('; ')
    case 'mspace':
    case 'mphantom':
      return ' '
    case 'mtext':
      return ` ${parts.join('')} `
    // The rest are the same formula in other notations.
    case 'semantics':
      return first
    default:
      return parts.join('')
  }
}

/** Reads one `math` element. */
export class MathReader implements HtmlListener {
  /** Set once the element has closed. */
  formula: string | undefined
  readonly #open: { attributes: Attributes; parts: string[] }[] = []

  open(_tag: string, attributes: Attributes): void {
    this.#open.push({ attributes, parts: [] })
  }

  text(text: string): void {
    if (text.trim() !== '') this.#open.at(-1)?.parts.push(text)
  }

  close(tag: string): void {
    const { attributes = {}, parts = [] } = this.#open.pop() ?? {}
    const text = spell(tag.replace(/^\w+:/, ''), attributes, parts)
    if (this.#open.length === 0) this.formula = tidyFormula(text)
    else this.#open.at(-1)?.parts.push(text)
  }
}
