/** Relevance judgements: BEIR's table, with or without its header, or TREC's four columns. */
import { parse } from 'csv-parse/sync'
import { forEachLine } from './lines.ts'

/** Grades by document id. Above 0 is relevant. */
export type Judgements = ReadonlyMap<string, number>

const HEADINGS = ['query-id', 'corpus-id', 'score']

function cellsOf(line: string): string[] {
  if (!line.includes('\t')) return line.trim().split(/ +/)
  const cells = line.includes('"')
    ? parse(line, { delimiter: '\t', relax_quotes: true })[0]
    : line.split('\t')
  return cells.map((cell) => cell.trim())
}

/** The places of the query, the document and the grade, if the row names them. */
function namedColumns(cells: readonly string[]): number[] | undefined {
  const names = cells.map((cell) => cell.toLowerCase().replace(/[_ ]/, '-'))
  const columns = HEADINGS.map((heading) => names.indexOf(heading))
  return columns.includes(-1) ? undefined : columns
}

/** By query id. */
export async function readQrels(path: string): Promise<Map<string, Judgements>> {
  const qrels = new Map<string, Map<string, number>>()
  let columns: number[] | undefined
  let isFirst = true
  await forEachLine(path, (line) => {
    const cells = cellsOf(line)
    const mayBeHeader = isFirst
    isFirst = false
    if (mayBeHeader) columns = namedColumns(cells)
    // TREC's form has an unused second column.
    const places = columns ?? { 3: [0, 1, 2], 4: [0, 2, 3] }[cells.length] ?? []
    const [queryId, documentId, grade] = places.map((place) => cells[place])
    if (!queryId || !documentId || !grade) {
      throw new Error('expected a query id, a document id and a grade, separated by tabs')
    }
    if (Number.isFinite(Number(grade))) {
      qrels.set(queryId, (qrels.get(queryId) ?? new Map()).set(documentId, Number(grade)))
    } else if (!mayBeHeader) {
      throw new Error(`the grade "${grade}" is not a number`)
    }
  })
  return qrels
}
