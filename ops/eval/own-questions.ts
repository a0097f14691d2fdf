/** Reads a folder of ordinary files with a `questions.jsonl`, so that people can measure their own documents. */
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { z } from 'zod'
import { quoteLargeNumbers } from '../../documents/formats/json-values.ts'
import { readSources } from '../../documents/sources/read-sources.ts'
import { turnSchema } from '../../shared/wire/answer.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { Collection, CorpusDocument, JudgedQuery } from './collection.ts'
import { forEachLine, unusable } from './lines.ts'

export const QUESTIONS_FILE = 'questions.jsonl'
export const UNANSWERABLE = 'unanswerable'

const questionSchema = z.object({
  id: z.union([z.string(), z.number()]).transform(String).optional(),
  kind: z.string().optional(),
  query: z.string().regex(/\S/, 'must hold some text'),
  history: z.array(turnSchema).optional(),
  pages: z.array(z.string()).default([]),
  needs: z.array(z.string().regex(/\S/, 'must hold some text')).default([]),
})

async function readFiles(folder: string): Promise<CorpusDocument[]> {
  const documents: CorpusDocument[] = []
  for await (const event of readSources([folder], { exclude: [QUESTIONS_FILE] })) {
    if (event.kind === 'document') documents.push(event.upsert)
    else if (event.kind === 'refused') console.error(`nearside: ${event.path} is left out: ${event.reason}.`)
  }
  if (documents.length === 0) throw unusable(folder, 'it holds no file that can be read')
  return documents
}

/** The documents are in `files/`, or else beside the questions. They are read as `nearside ingest` reads them. */
export async function readOwnQuestions(folder: string): Promise<Collection> {
  const path = join(folder, QUESTIONS_FILE)
  const queries = new Map<string, JudgedQuery>()
  await forEachLine(path, (line) => {
    const {
      id = String(queries.size + 1),
      query,
      pages,
      ...rest
    } = parseWith(questionSchema, JSON.parse(quoteLargeNumbers(line)))
    if (queries.has(id)) throw new Error(`the id "${id}" is used twice`)
    queries.set(id, {
      id,
      text: query,
      answers: [],
      judgements: new Map(pages.map((page) => [page, 1])),
      ...rest,
    })
  })
  if (queries.size === 0) throw unusable(path, 'it is empty')
  const files = join(folder, 'files')
  return { documents: await readFiles(existsSync(files) ? files : folder), queries: [...queries.values()] }
}
