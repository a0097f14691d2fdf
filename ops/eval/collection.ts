/** Reads a labelled collection in BEIR's layout: `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`. */
import { existsSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { z } from 'zod'
import { quoteLargeNumbers } from '../../documents/formats/json-values.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Turn } from '../../shared/wire/answer.ts'
import type { TextFormat } from '../../shared/wire/chunk.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { forEachLine, unusable } from './lines.ts'
import { type Judgements, readQrels } from './qrels.ts'

export interface CorpusDocument {
  id: string
  title?: string
  text: string
  format?: TextFormat
}

export interface JudgedQuery {
  id: string
  text: string
  /** Strings of which any one answers the query. Empty where the collection has none. */
  answers: string[]
  /** Strings that a full answer holds all of. */
  needs?: string[]
  kind?: string
  history?: Turn[]
  judgements: Judgements
}

export interface Collection {
  documents: CorpusDocument[]
  /** Those that the split judges, in the order of their file. */
  queries: JudgedQuery[]
}

const idSchema = z.union([z.string().min(1), z.number()], 'must be a string or a number').transform(String)
const documentSchema = z.object({ _id: idSchema, title: z.string().nullish(), text: z.string().nullable() })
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
    throw unusable(qrelsFile, `query "${unknownQuery}" is not in ${queriesFile}`)
  if (queries.length === 0) throw unusable(qrelsFile, 'it judges no query')

  const records = await readRecords(corpusFile, documentSchema)
  const documents = records.map(({ _id, title, text }) => ({
    id: _id,
    title: title || undefined,
    text: text ?? '',
  }))
  const judged = new Set(queries.flatMap(({ judgements }) => [...judgements.keys()]))
  if (!documents.some(({ id }) => judged.has(id))) {
    throw unusable(qrelsFile, `none of its documents is in ${corpusFile}`)
  }
  return { documents, queries }
}

/** Relevant documents that the corpus lacks. They count as not found, as they do in trec_eval. */
export function absentDocuments({ documents, queries }: Collection): string[] {
  const absent = new Set(
    queries.flatMap(({ judgements }) => [...judgements].flatMap(([id, grade]) => (grade > 0 ? id : []))),
  )
  for (const { id } of documents) absent.delete(id)
  return [...absent]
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
      : 'A collection has corpus.jsonl, queries.jsonl and qrels/test.tsv, which may be gzipped; or questions.jsonl beside your own files.'
  throw new NearsideError('not_found', `There is no ${path}. ${remedy}`)
}

async function readRecords<Row extends { _id: string }>(
  path: string,
  schema: z.ZodType<Row>,
): Promise<Row[]> {
  const rows = new Map<string, Row>()
  await forEachLine(path, (line) => {
    if (!line.trimStart().startsWith('{')) throw new Error('expected one JSON object on each line')
    const row = parseWith(schema, JSON.parse(quoteLargeNumbers(line)))
    if (rows.has(row._id)) throw new Error(`the id "${row._id}" is used twice`)
    rows.set(row._id, row)
  })
  if (rows.size === 0) throw unusable(path, 'it is empty')
  return [...rows.values()]
}
