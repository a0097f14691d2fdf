import { attribute, descendants, type Element, parseXml, relationId } from '../xml.ts'
import type { Archive } from './archive.ts'

export function columnOf(reference: string): number {
  let column = 0
  for (let at = 0; reference.charCodeAt(at) >= 65; at++) column = column * 26 + reference.charCodeAt(at) - 64
  return column - 1
}

export interface CellRange {
  line: number
  column: number
  lastLine: number
  lastColumn: number
}

function rangeOf(element: Element): CellRange {
  const [first, last = first] = (attribute(element, 'ref') ?? '').split(':')
  const lineOf = (reference: string): number => Number(reference.replace(/\D/g, ''))
  return { line: lineOf(first), column: columnOf(first), lastLine: lineOf(last), lastColumn: columnOf(last) }
}

/** What a sheet says about its cells only after the last of them. */
export class SheetLayout {
  readonly #merges: Map<string, CellRange>
  readonly #links: Map<string, string | undefined>
  readonly #filtered: CellRange[]

  constructor(archive: Archive, part: string) {
    const xml = archive.bytes(part)
    const tail = parseXml(xml.toString('utf8', Math.max(xml.lastIndexOf('sheetData'), 0)))
    const relations = archive.relations(part)
    const keyOf = ({ line, column }: CellRange): string => `${line} ${column}`
    this.#merges = new Map(
      descendants(tail, 'mergeCell')
        .map(rangeOf)
        .map((range) => [keyOf(range), range]),
    )
    this.#links = new Map(
      descendants(tail, 'hyperlink').map((link) => [
        keyOf(rangeOf(link)),
        relations.get(relationId(link))?.target,
      ]),
    )
    const tables = [...relations.values()].filter(({ type }) => type === 'table')
    this.#filtered = [tail, ...tables.map((table) => archive.xml(table.part))]
      .flatMap((holder) => descendants(holder, 'autoFilter'))
      .filter((filter) => descendants(filter, 'filterColumn').length > 0)
      .map(rangeOf)
  }

  mergeAt(line: number, column: number): CellRange | undefined {
    return this.#merges.size > 0 ? this.#merges.get(`${line} ${column}`) : undefined
  }

  linkAt(line: number, column: number): string | undefined {
    return this.#links.size > 0 ? this.#links.get(`${line} ${column}`) : undefined
  }

  isFiltered(line: number): boolean {
    return this.#filtered.some((range) => line >= range.line && line <= range.lastLine)
  }
}
