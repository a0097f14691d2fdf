import { isBoilerplate, isMain, isOnlySpoken, isUnseen } from './html-boilerplate.ts'
import type { Attributes, HtmlListener } from './html-events.ts'
import { isHidden, isOpener, isStruck, mayBeHidden, openedIds } from './html-visibility.ts'
import { MathReader } from './mathml.ts'
import { type Element, StyleRules } from './style-rules.ts'

interface Shown extends Element {
  inContent: boolean
  inCell: boolean
}

/** Passes on only what a reader takes in, with each formula as its text. */
export class ShownHtml implements HtmlListener {
  readonly #next: HtmlListener
  readonly #skipsBoilerplate: boolean
  readonly #styles: StyleRules
  readonly #openedIds: Set<string>
  readonly #open: Shown[] = []
  #skippedDepth = 0
  #math: MathReader | undefined
  #followsOpener = false

  constructor(html: string, skipsBoilerplate: boolean, next: HtmlListener) {
    this.#next = next
    this.#skipsBoilerplate = skipsBoilerplate
    this.#styles = new StyleRules(html)
    this.#openedIds = openedIds(html)
  }

  open(tag: string, attributes: Attributes): void {
    if (tag === 'svg' && this.#skippedDepth === 0 && this.#open.at(-1)?.inCell)
      this.text(attributes['aria-label'] ?? '')
    if (this.#skippedDepth > 0 || (!this.#math && this.#skips({ tag, attributes }))) {
      this.#skippedDepth += 1
      return
    }
    if (/^(?:\w+:)?math$/.test(tag)) this.#math ??= new MathReader()
    ;(this.#math ?? this.#next).open(tag, attributes)
    if (this.#math) return
    this.#followsOpener = false
    const isContent = isMain(tag, attributes) || tag === 'article' || tag === 'section'
    const { inContent = false, inCell = false } = this.#open.at(-1) ?? {}
    this.#open.push({ tag, attributes, inContent: isContent || inContent, inCell: tag === 'td' || inCell })
  }

  text(text: string): void {
    if (this.#skippedDepth > 0) return
    this.#followsOpener &&= text.trim() === ''
    ;(this.#math ?? this.#next).text(text)
  }

  close(tag: string): void {
    if (this.#skippedDepth > 0) {
      this.#skippedDepth -= 1
    } else if (this.#math) {
      this.#math.close(tag)
      if (this.#math.formula === undefined) return
      this.#next.text(` ${this.#math.formula} `)
      this.#math = undefined
    } else {
      const closed = this.#open.pop()
      this.#followsOpener ||= closed !== undefined && isOpener(closed.attributes)
      this.#next.close(tag)
    }
  }

  #skips(element: Element): boolean {
    const { tag, attributes } = element
    const parent = this.#open.at(-1)
    const effect = this.#styles.effectOn(element, this.#open)
    if (isUnseen(tag, attributes) || isStruck(tag, attributes) || effect === 'struck') return true
    // VitePress's label on a block of code.
    if (attributes.class === 'lang' && parent?.attributes.class?.startsWith('language-')) return true
    if (this.#skipsBoilerplate && !parent?.inCell && isOnlySpoken(attributes)) return true
    if (this.#skipsBoilerplate && isBoilerplate(tag, attributes, parent?.inContent === true)) return true
    const isCollapsed = this.#followsOpener || this.#openedIds.has(attributes.id ?? '')
    return (
      !isCollapsed && (isHidden(tag, attributes) || (effect === 'hidden' && mayBeHidden(tag, attributes)))
    )
  }
}
