import type { CssNode, ParseOptions } from 'css-tree'
// @ts-expect-error: this entry has no types. The main one takes ten times as long to load.
import untypedParse from 'css-tree/parser'
import type { Attributes } from './html-events.ts'
import { isHidden, isStruck } from './html-visibility.ts'

const parse: (css: string, options: ParseOptions) => CssNode = untypedParse

const STYLE_CHARS_MAX = 512 * 1024
/** Every element is tried against the rules that end in one of its names. */
const RULES_PER_NAME_MAX = 8

const RELEVANT_STYLE = /display\s*:\s*none|visibility\s*:\s*hidden|line-through/i
const SHOWING_STYLE = /display\s*:\s*(?!none|\s)|visibility\s*:\s*visible/i
/** Tags, classes and ids, one inside the other. Any other selector depends on state, and hides nothing for good. */
const PLAIN_SELECTOR = /^[\w\s.#-]{1,200}$/
const NAME = /[.#]?[\w-]+/g

export interface Element {
  tag: string
  attributes: Attributes
}

interface Rule {
  /** For each element, outermost first, the names that it must have. */
  steps: string[][]
  effect: 'hidden' | 'struck'
}

function namesOf({ tag, attributes }: Element): string[] {
  const classes = attributes.class?.split(/\s+/).map((name) => `.${name}`) ?? []
  return [tag, `#${attributes.id}`, ...classes]
}

function has(element: Element, wanted: string[]): boolean {
  const names = namesOf(element)
  return wanted.every((name) => names.includes(name))
}

function* rulesIn(node: CssNode, isConditional = false): Generator<[string, string, boolean]> {
  if (node.type === 'Rule' && node.prelude.type === 'Raw') {
    const style = node.block.children
      .toArray()
      .map((each) =>
        each.type === 'Declaration' && 'value' in each.value ? `${each.property}:${each.value.value}` : '',
      )
    for (const selector of node.prelude.value.split(','))
      yield [selector.trim(), style.join(';'), isConditional]
  } else if (node.type === 'Atrule' && node.block) {
    for (const child of node.block.children) yield* rulesIn(child, isConditional || node.name !== 'layer')
  } else if (node.type === 'StyleSheet') {
    for (const child of node.children) yield* rulesIn(child)
  }
}

function styleSheetsIn(html: string): string {
  const sheets = html.split(/<style\b/i).slice(1)
  const forScreens = sheets.filter((sheet) => !/^[^>]{0,200}\bmedia\s*=\s*["']?(?:print|\()/i.test(sheet))
  return forScreens.map((sheet) => sheet.slice(sheet.indexOf('>') + 1).split(/<\/style/i, 1)[0]).join('\n')
}

/** The rules of a page's own `style` elements that hide text, or strike it out. */
export class StyleRules {
  readonly #byName = new Map<string, Rule[]>()

  constructor(html: string) {
    const css = styleSheetsIn(html).slice(0, STYLE_CHARS_MAX)
    if (!RELEVANT_STYLE.test(css)) return
    const rules = [
      ...rulesIn(parse(css, { parseRulePrelude: false, parseValue: false, parseAtrulePrelude: false })),
    ]
    const lastNames = (selector: string): string[] =>
      selector
        .split(/[\s>+~]/)
        .at(-1)
        ?.match(NAME) ?? []
    // What another rule shows, as `.slide.active` does, is only waiting its turn.
    const shown = new Set(
      rules.flatMap(([selector, style]) => (SHOWING_STYLE.test(style) ? lastNames(selector) : [])),
    )
    for (const [selector, style, isConditional] of rules) {
      if (isConditional || !PLAIN_SELECTOR.test(selector)) continue
      const name = lastNames(selector).at(-1) ?? ''
      const hides = isHidden('', { style }) && !shown.has(name)
      const others = this.#byName.get(name) ?? []
      if (!(hides || isStruck('', { style })) || others.length === RULES_PER_NAME_MAX) continue
      const steps = selector.split(/\s+/).map((step) => step.match(NAME) ?? [])
      this.#byName.set(name, [...others, { steps, effect: hides ? 'hidden' : 'struck' }])
    }
  }

  /** `ancestors` begin with the outermost. */
  effectOn(element: Element, ancestors: readonly Element[]): Rule['effect'] | undefined {
    if (this.#byName.size === 0) return undefined
    const fits = ({ steps }: Rule): boolean => {
      if (!has(element, steps[steps.length - 1])) return false
      let step = 0
      for (const ancestor of ancestors) if (step < steps.length - 1 && has(ancestor, steps[step])) step += 1
      return step === steps.length - 1
    }
    return namesOf(element)
      .flatMap((name) => this.#byName.get(name) ?? [])
      .find(fits)?.effect
  }
}
