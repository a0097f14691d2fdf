// The keyword index's speed beside Tantivy, and how it finds mistyped titles beside Orama.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { create, insertMultiple, search } from '@orama/orama'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { openEmbedder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, prepareModel } from '../../node/models/prepare.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { timedEmbedding } from '../../ops/eval/evaluate.ts'
import { FirstStage } from '../../ops/eval/first-stage.ts'
import { readOwnQuestions } from '../../ops/eval/own-questions.ts'
import { runTrial } from '../../ops/eval/trial.ts'
import { answerSettingsSchema } from '../../shared/settings/answer.ts'
import { STOP_WORDS } from '../../shared/shard/keyword/english.ts'
import { KeywordIndex } from '../../shared/shard/keyword/keyword-index.ts'
import { readRows } from '../../test/harness/corpus/rows.ts'
import { seededRandom } from '../../test/harness/vectors.ts'
import type { BenchOptions } from '../main.ts'
import { median } from '../support/timing.ts'

const ROUNDS = 7

async function besideTantivy({ collections, quick }: BenchOptions): Promise<void> {
  const read = async (name: string, count: number) =>
    (await readRows(join(collections, 'wiki-75k', name), count)).map(({ text }) => text)
  const [texts, questions] = [
    await read('corpus.jsonl.gz', quick ? 2000 : 50_000),
    await read('queries.jsonl', 1000),
  ]
  const index = new KeywordIndex()
  for (const [slot, text] of texts.entries()) index.add(slot, text)
  while (index.maintain());
  const timed = (options: object) => async () => {
    const startedAtMs = performance.now()
    for (const question of questions) index.search(question, { depth: 100, ...options })
    return (performance.now() - startedAtMs) / questions.length
  }
  const ways = { Nearside: timed({}), 'Nearside, scoring every posting': timed({ onMatch() {} }) }

  const script = fileURLToPath(new URL('../hybrid/tantivy-peer.py', import.meta.url))
  const peer = process.env.PYTHON
    ? spawn(process.env.PYTHON, [script], { stdio: ['pipe', 'pipe', 'inherit'] })
    : undefined
  if (peer) {
    const bare = questions.map((one) =>
      one
        .toLowerCase()
        .match(/[\p{L}\p{N}]+/gu)
        .filter((word) => !STOP_WORDS.has(word))
        .join(' '),
    )
    peer.stdin.write(`${JSON.stringify({ texts, questions: bare })}\n`)
    ways.Tantivy = async () => {
      peer.stdin.write('\n')
      return Number(String(await once(peer.stdout, 'data')))
    }
  }
  const times = Object.keys(ways).map(() => [])
  for (let round = 0; round < ROUNDS; round++)
    for (const [at, way] of Object.values(ways).entries()) times[at].push(await way())
  peer?.stdin.end()
  console.log(`| Top 100 of ${texts.length} passages | ms |\n|---|--:|`)
  for (const [at, name] of Object.keys(ways).entries())
    console.log(`| ${name} | ${median(times[at]).toFixed(2)} |`)
}

/** One letter of a word of five or more is dropped, doubled, changed, or swapped with the next. */
function withSlip(text: string, random: () => number): string | undefined {
  const pick = (items) => items[Math.floor(random() * items.length)]
  const word = pick([...text.matchAll(/\p{L}{5,}/gu)])
  if (word === undefined) return undefined
  const at = word.index + Math.floor(random() * (word[0].length - 1))
  const [first, second] = text.slice(at, at + 2)
  const slip = pick([
    second,
    first + first + second,
    pick([...'abcdefghijklmnopqrstuvwxyz']) + second,
    second + first,
  ])
  return text.slice(0, at) + slip + text.slice(at + 2)
}

async function mistypedTitles({ collections, quick }: BenchOptions): Promise<void> {
  const embedder = await openEmbedder(await prepareModel(DEFAULT_EMBEDDER), {
    vectorCache: userCachePath('vectors'),
  })
  console.log('\n| Right page first | Queries | As written | With a slip |\n|---|--:|--:|--:|')
  for (const site of quick ? ['httpx'] : ['vite', 'httpx']) {
    const { documents } = await readOwnQuestions(join(collections, 'docs-questions', site))
    const firstStage = await FirstStage.build(documents, embedder, { vectors: true })
    const pipeline = {
      firstStage,
      embed: timedEmbedding(embedder),
      answerSettings: answerSettingsSchema.parse({}),
    }
    const chunks = documents.flatMap((document) =>
      chunkDocument(document, { tokenizer: embedder.tokenizer, tokensMax: embedder.textTokensMax }).map(
        ({ text, headings }) => ({
          ...{ page: document.id, title: document.title ?? '', heading: headings.at(-1) ?? '', text },
        }),
      ),
    )
    const orama = create({ schema: { title: 'string', heading: 'string', text: 'string' } })
    await insertMultiple(orama, chunks)
    const random = seededRandom(1)
    const names = [...new Set(chunks.flatMap(({ title, heading }) => [title, heading]))]
    const queries = names.map((name) => [name, withSlip(name, random)]).filter(([, slipped]) => slipped)
    const nearside = (mode) => async (text) =>
      (await runTrial(pipeline, { id: '', text, answers: [], judgements: new Map() }, mode, 'none'))
        .ranking[0]
    const engines = {
      'Nearside, hybrid': nearside('hybrid'),
      'Nearside, keyword': nearside('keyword'),
      'Orama, tolerance 1': async (term) =>
        (await search(orama, { term, tolerance: 1, limit: 1, boost: { title: 2, heading: 2 } })).hits[0]
          ?.document.page,
    }
    for (const [name, firstPage] of Object.entries(engines)) {
      const right = [0, 0]
      for (const forms of queries) {
        for (const [at, form] of forms.entries()) {
          const found = await firstPage(form)
          right[at] += Number(
            chunks.some(({ page, title, heading }) => page === found && [title, heading].includes(forms[0])),
          )
        }
      }
      console.log(
        `| ${site}: ${name} | ${queries.length} | ${right.map((count) => `${((100 * count) / queries.length).toFixed(1)}%`).join(' | ')} |`,
      )
    }
  }
  await embedder.close()
}

/** `PYTHON` names an interpreter that has the package `tantivy`. */
export async function run(options: BenchOptions): Promise<void> {
  await besideTantivy(options)
  await mistypedTitles(options)
}
