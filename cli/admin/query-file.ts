/** The queries that two generations are compared on: lines of text, JSON lines, or a collection in BEIR's layout. */
import { existsSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { z } from 'zod'
import { quoteLargeNumbers } from '../../documents/formats/json-values.ts'
import { forEachLine, unusable } from '../../ops/eval/lines.ts'
import { type Judgements, readQrels } from '../../ops/eval/qrels.ts'
import { parseWith } from '../../shared/wire/parse.ts'

export interface TestQuery {
  id?: string
  text: string
  judgements?: Judgements
}

const idSchema = z.union([z.string().min(1), z.int()], 'must be a string or a whole number').transform(String)
const lineSchema = z.object({
  _id: idSchema.optional(),
  id: idSchema.optional(),
  text: z.string().optional(),
  query: z.string().optional(),
  relevant: z
    .union(
      [z.array(idSchema), z.record(z.string(), z.number())],
      'must list document ids, or give each a grade',
    )
    .optional(),
})

function queryIn(line: string): TestQuery {
  const {
    _id,
    id = _id,
    query,
    text = query,
    relevant = [],
  } = parseWith(lineSchema, JSON.parse(quoteLargeNumbers(line)))
  if (!text?.trim()) throw new Error('expected "query" or "text"')
  const grades = Array.isArray(relevant)
    ? relevant.map((each) => [each, 1] as const)
    : Object.entries(relevant)
  return { id, text, judgements: grades.length > 0 ? new Map(grades) : undefined }
}

function existing(path: string): string | undefined {
  return [path, `${path}.gz`].find((candidate) => existsSync(candidate))
}

/** With a file of judgements, only the queries that it judges are returned, as BEIR's files hold every split's. */
export async function readQueries(path: string, qrelsPath?: string): Promise<TestQuery[]> {
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory()
  const file = isFolder ? (existing(join(path, 'queries.jsonl')) ?? join(path, 'queries.jsonl')) : path
  if (/\.(csv|tsv|json)(\.gz)?$/i.test(file))
    throw unusable(file, 'give one query on each line, as text (.txt) or as a JSON object (.jsonl)')
  const isJson = /\.(jsonl|ndjson)(\.gz)?$/i.test(file)
  const queries: TestQuery[] = []
  await forEachLine(file, (line) => queries.push(isJson ? queryIn(line) : { text: line.trim() }))
  if (queries.length === 0) throw unusable(file, 'it holds no query')

  const isBeir = /(^|[/\\])queries\.jsonl(\.gz)?$/.test(file)
  const labels = qrelsPath ?? (isBeir ? existing(join(dirname(file), 'qrels', 'test.tsv')) : undefined)
  if (labels === undefined) return queries
  const qrels = await readQrels(labels)
  const judged = queries.flatMap((query) => {
    const judgements = qrels.get(query.id ?? '')
    return judgements ? { ...query, judgements } : []
  })
  if (judged.length === 0) throw unusable(labels, `it judges no "_id" of ${file}`)
  return judged
}
