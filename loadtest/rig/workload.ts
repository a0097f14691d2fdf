import { join } from 'node:path'
import type { Change } from '../../shared/wire/changes.ts'
import { readRows } from '../../test/harness/corpus/rows.ts'
import { seededRandom } from '../../test/harness/vectors.ts'

const QUESTION_FILES = ['wiki-75k/queries.jsonl', 'squad-dev/queries.jsonl']
/** The writes go round this many documents, so the tenant stops growing. */
const CHURNED_DOCUMENTS = 503
const DELETE_EVERY = 10

export interface Workload {
  /** No question comes again until all the others have. */
  nextQuestion(): string
  /** Returns the latest questions, which were planned and never asked. */
  takeBack(count: number): void
  nextChange(): Change
}

export async function readQuestions(collections: string): Promise<string[]> {
  const files = await Promise.all(QUESTION_FILES.map((file) => readRows(join(collections, file))))
  const random = seededRandom(1)
  return [...new Set(files.flat().map(({ text }) => text.trim()))]
    .map((text) => ({ text, place: random() }))
    .sort((a, b) => a.place - b.place)
    .map(({ text }) => text)
}

export function workloadOf(questions: readonly string[], sparePassages: readonly string[]): Workload {
  let asked = 0
  let written = 0
  return {
    nextQuestion: () => questions[asked++ % questions.length],
    takeBack(count) {
      asked -= count
    },
    nextChange() {
      const id = `churned-${++written % CHURNED_DOCUMENTS}`
      if (written % DELETE_EVERY === 0) return { op: 'delete', id }
      // The comment makes the document new to ingest, and leaves its chunk as the vector cache has it.
      const text = `${sparePassages[written % sparePassages.length]}<!-- ${written} -->\n`
      return { op: 'upsert', id, format: 'markdown', text }
    },
  }
}
