/** Reads a labelled collection in BEIR's layout: `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`. */
import { createReadStream, existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { pipeline } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { z } from 'zod'
import { messageOf, NearsideError } from '../../shared/errors.ts'
import { parseWith } from '../../shared/wire/parse.ts'

export interface CorpusDocument {
  id: string
  title?: string
  text: string
}

/** Grades by document id. Above 0 is relevant. */
export type Judgements = ReadonlyMap<string, number>

export interface JudgedQuery {
  id: string
  text: string
  /** Strings of which any one answers the query. Empty where the collection has none. */
  answers: string[]
  judgements: Judgements
}

export interface Collection {
  documents: CorpusDocument[]
  /** Those that the split judges, in the order of their file. */
  queries: JudgedQuery[]
}

const idSchema = z.union([z.string().min(1), z.number()], 'must be a string or a number').transform(String)
const documentSchema = z.object({ _id: idSchema, title: z.string().nullish(), text: z.string() })
const querySchema = z.object({ _id: idSchema, text: z.string(), answers: z.array(z.string()).nullish() })

export async function readCollection(folder: string, split: string): Promise<Collection> {
  const corpusFile = locate(folder, 'corpus.jsonl')
  const queriesFile = locate(folder, 'queries.jsonl')
  const qrelsFile = locate(folder, join('qrels', `${split}.tsv`))
  const qrels = await readQrels(qrelsFile)

  const queries = (await readRecords(queriesFile, querySchema)).flatMap(({ _id, text, answers }) => {
    const judgements = qrels.get(_id)
    qrels.delete(_id)
    return judgements
      ? [{ id: _id, text, answers: answers?.filter((answer) => answer.trim()) ?? [], judgements }]
      : []
  })
  const [unknownQuery] = qrels.keys()
  if (unknownQuery !== undefined)
    throw unreadable(qrelsFile, `query "${unknownQuery}" is not in ${queriesFile}`)
  if (queries.length === 0) throw unreadable(qrelsFile, 'it judges no query')

  const records = await readRecords(corpusFile, documentSchema)
  const documents = records.map(({ _id, title, text }) => ({ id: _id, title: title || undefined, text }))
  if (!documents.some(({ id }) => queries.some(({ judgements }) => judgements.has(id)))) {
    throw unreadable(qrelsFile, `none of its documents is in ${corpusFile}`)
  }
  return { documents, queries }
}

function unreadable(place: string, problem: string): NearsideError {
  return new NearsideError('unreadable_file', `Cannot use ${place}: ${problem.replace(/\.$/, '')}.`)
}

function locate(folder: string, name: string): string {
  const path = join(folder, name)
  const found = [path, `${path}.gz`].find((candidate) => existsSync(candidate))
  if (found) return found
  const qrelsFolder = join(folder, 'qrels')
  const splits = name.endsWith('.tsv') && existsSync(qrelsFolder) ? readdirSync(qrelsFolder) : []
  const remedy =
    splits.length > 0
      ? `Choose --split from: ${splits.map((file) => file.replace(/\.tsv(\.gz)?$/, '')).join(', ')}.`
      : 'A collection has corpus.jsonl, queries.jsonl and qrels/test.tsv, which may be gzipped.'
  throw new NearsideError('not_found', `There is no ${path}. ${remedy}`)
}

/** Calls `read` with each line that is not blank, and adds the place to any error. */
async function forEachLine(path: string, read: (line: string) => void): Promise<void> {
  const file = createReadStream(path)
  // An error reaches the loop below through the last stream.
  const input = path.endsWith('.gz') ? pipeline(file, createGunzip(), () => {}) : file
  let lineNumber = 0
  const take = (line: string): void => {
    lineNumber++
    if (line.trim() !== '') read(line.trim())
  }
  try {
    // Not readline, which in newer Node also ends a line at U+2028, even inside a JSON string.
    let unfinished = ''
    for await (const text of input.setEncoding('utf8')) {
      const lines: string[] = (unfinished + text).split('\n')
      unfinished = lines.pop() ?? ''
      lines.forEach(take)
    }
    take(unfinished)
  } catch (error) {
    throw unreadable(lineNumber > 0 ? `${path}, line ${lineNumber}` : path, messageOf(error))
  } finally {
    file.destroy()
  }
}

async function readRecords<Row extends { _id: string }>(
  path: string,
  schema: z.ZodType<Row>,
): Promise<Row[]> {
  const rows = new Map<string, Row>()
  await forEachLine(path, (line) => {
    const row = parseWith(schema, JSON.parse(line))
    if (rows.has(row._id)) throw new Error(`the id "${row._id}" is used twice`)
    rows.set(row._id, row)
  })
  return [...rows.values()]
}

async function readQrels(path: string): Promise<Map<string, Map<string, number>>> {
  const qrels = new Map<string, Map<string, number>>()
  let mayBeHeader = true
  await forEachLine(path, (line) => {
    const cells = line.split(line.includes('\t') ? '\t' : / +/)
    // TREC's form has an unused second column.
    const [queryId, documentId, grade] = cells.length === 4 ? cells.toSpliced(1, 1) : cells
    const isJudgement = cells.length <= 4 && Number.isFinite(Number(grade))
    if (isJudgement) qrels.set(queryId, (qrels.get(queryId) ?? new Map()).set(documentId, Number(grade)))
    else if (!mayBeHeader)
      throw new Error('expected a query id, a document id and a grade, separated by tabs')
    mayBeHeader = false
  })
  return qrels
}
