import { ListCounter, type ListLevel } from '../../chunking/list-numbers.ts'
import { attribute, child, children, descendants, type Element, isOn } from '../xml.ts'
import type { Archive } from './archive.ts'

const LEVELS = 9

interface List {
  levels: (ListLevel & { style?: string })[]
  /** Lists of one definition go on from each other, unless they restart. */
  counter: ListCounter
  restarts: Map<number, number>
}

const settingOf = (parent: Element | undefined, ...path: [string, ...string[]]): string | undefined =>
  attribute(child(parent, ...path), 'val')

function levelOf(level: Element | undefined): List['levels'][number] {
  return {
    start: Number(settingOf(level, 'start') ?? 1),
    format: settingOf(level, 'numFmt') ?? 'decimal',
    pattern: settingOf(level, 'lvlText') ?? '',
    isLegal: isOn(child(level, 'isLgl')),
    style: settingOf(level, 'pStyle'),
  }
}

/** Gives paragraphs, in order, the numbers that Word shows. */
export class WordNumbering {
  readonly #lists = new Map<string | undefined, List>()

  constructor(archive: Archive, part: string) {
    const xml = archive.xml(part)
    const definitions = descendants(xml, 'abstractNum')
    const byId = new Map(definitions.map((each) => [attribute(each, 'abstractNumId'), each]))
    const byStyle = new Map(definitions.map((each) => [settingOf(each, 'styleLink') ?? '', each]))
    const counters = new Map(definitions.map((each) => [each, new ListCounter()]))
    for (const list of descendants(xml, 'num')) {
      const own = byId.get(settingOf(list, 'abstractNumId'))
      const definition = byStyle.get(settingOf(own, 'numStyleLink') ?? '\0') ?? own
      const counter = definition && counters.get(definition)
      if (counter === undefined) continue
      const atDepth = (parent: Element | undefined, name: string, depth: number): Element | undefined =>
        children(parent, name).find((each) => Number(attribute(each, 'ilvl')) === depth)
      const restarts = new Map<number, number>()
      const levels = Array.from({ length: LEVELS }, (_, depth) => {
        const override = atDepth(list, 'lvlOverride', depth)
        const start = settingOf(override, 'startOverride')
        if (start !== undefined) restarts.set(depth, Number(start))
        return levelOf(child(override, 'lvl') ?? atDepth(definition, 'lvl', depth))
      })
      this.#lists.set(attribute(list, 'numId'), { levels, counter, restarts })
    }
  }

  /** Undefined for a paragraph with a bullet, or with nothing. `styles` are its own and their ancestors. */
  labelOf(paragraph: Element, styles: Element[]): string | undefined {
    const setting = (name: string): string | undefined =>
      [paragraph, ...styles].map((owner) => settingOf(owner, 'pPr', 'numPr', name)).find(Boolean)
    const list = this.#lists.get(setting('numId'))
    if (list === undefined) return undefined
    const styleId = attribute(styles[0], 'styleId')
    const linked = list.levels.findIndex(({ style }) => style !== undefined && style === styleId)
    const depth = Number(setting('ilvl') ?? Math.max(linked, 0))
    if (list.levels[depth] === undefined) return undefined
    const label = list.counter.next(list.levels, depth, list.restarts.get(depth))
    list.restarts.delete(depth)
    return list.levels[depth].format === 'bullet' ? undefined : label
  }
}
