import { attribute, child, descendants, type Element, isOn } from '../xml.ts'
import type { Archive } from './archive.ts'

const INHERITANCE_MAX = 16

/** A Word document's styles, which may strike, hide or number text as well as its own formatting can. */
export class WordStyles {
  readonly #byId: Map<string | undefined, Element>

  constructor(archive: Archive, part: string) {
    const styles = descendants(archive.xml(part), 'style')
    this.#byId = new Map(styles.map((style) => [attribute(style, 'styleId') ?? '', style]))
  }

  /** The style that `reference` names, and then those that it is based on. */
  lineage(reference: Element | undefined): Element[] {
    const styles: Element[] = []
    for (
      let next = reference;
      next && styles.length < INHERITANCE_MAX;
      next = child(styles.at(-1), 'basedOn')
    ) {
      const style = this.#byId.get(attribute(next, 'val'))
      if (style === undefined) break
      styles.push(style)
    }
    return styles
  }

  isUnread(run: Element, paragraphStyles: Element[]): boolean {
    return ['strike', 'dstrike', 'vanish'].some((name) => isOn(this.#property(run, name, paragraphStyles)))
  }

  fontOf(run: Element): string | undefined {
    return attribute(this.#property(run, 'rFonts'), 'ascii')
  }

  /** Text may be moved off the line by a distance or by a style, as well as by the button for it. */
  scriptOf(run: Element): 'sup' | 'sub' | undefined {
    const alignment = attribute(this.#property(run, 'vertAlign'), 'val')
    const height = this.#property(run, 'sz')
      ? Number.parseFloat(attribute(this.#property(run, 'position'), 'val') ?? '')
      : 0
    if (alignment === 'superscript' || height > 0) return 'sup'
    return alignment === 'subscript' || height < 0 ? 'sub' : undefined
  }

  #property(run: Element, name: string, paragraphStyles: Element[] = []): Element | undefined {
    const owners = [run, ...this.lineage(child(run, 'rPr', 'rStyle')), ...paragraphStyles]
    return owners.map((owner) => child(owner, 'rPr', name)).find(Boolean)
  }
}
