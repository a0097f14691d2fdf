// Ingests a folder of ordinary files, and looks for each with sentences that no other file holds.
import { extname, join } from 'node:path'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { formatOf } from '../../documents/formats/file-formats.ts'
import { readSources } from '../../documents/sources/read-sources.ts'
import { userCachePath } from '../../node/system/user-cache.ts'
import { ingestPaths } from '../../ops/sync/ingest-paths.ts'
import { noticeLines, summaryLine } from '../../ops/sync/ingest-report.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import { splitSentences } from '../../shared/text/sentences.ts'
import { BUDGET_MS_MAX } from '../../shared/wire/search.ts'
import { startTestStack } from '../../test/harness/stack.ts'
import type { BenchOptions } from '../main.ts'

const SENTENCES_PER_FILE = 5
const SENTENCE_CHARS_MAX = 300

/** Cuts only at headings and pages: the chunker serves here to take the markup out. */
const WHOLE_SECTIONS = { tokenizer: { count: () => 0 }, tokensMax: 1000 }

interface SampleFile {
  path: string
  ids: Set<string>
  text: string
}

async function readFiles(folder: string): Promise<SampleFile[]> {
  const files = new Map<string, SampleFile>()
  for await (const event of readSources([folder])) {
    if (event.kind !== 'document') continue
    const file = files.get(event.path) ?? { path: event.path, ids: new Set(), text: '' }
    file.ids.add(event.upsert.id)
    for (const { text } of chunkDocument(event.upsert, WHOLE_SECTIONS)) file.text += `${text}\n\n`
    files.set(event.path, file)
  }
  return [...files.values()]
}

/** Evenly spaced among the longer half of the sentences that are the file's alone. */
function distinctiveSentences(file: SampleFile, files: SampleFile[]): string[] {
  const sentences = file.text
    .split('\n')
    .flatMap((line) => splitSentences(line).map(({ start, end }) => line.slice(start, end)))
  const own = [...new Set(sentences)]
    .filter((sentence) => sentence.length <= SENTENCE_CHARS_MAX && /\p{L}/u.test(sentence))
    .filter((sentence) => files.every((other) => other === file || !other.text.includes(sentence)))
    .sort((a, b) => b.length - a.length)
  const step = Math.ceil(own.length / 2) / SENTENCES_PER_FILE
  return [
    ...new Set(
      Array.from({ length: SENTENCES_PER_FILE }, (_, at) => own[Math.floor(at * step)] ?? []).flat(),
    ),
  ]
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const folder = join(collections, 'documents', 'files', quick ? 'docx' : '')
  const files = await readFiles(folder)
  const stack = await startTestStack({ regions: ['eu'], vectorCache: userCachePath('vectors') })
  try {
    const { edges, ingest } = stack.addresses
    const client = new NearsideClient({
      edgeUrl: edges.eu,
      ingestUrl: ingest,
      token: await stack.token('files'),
    })
    const report = await ingestPaths({ paths: [folder], client, progress: true })
    console.log([...noticeLines(report), summaryLine(report)].join('\n'))

    const rows = new Map<
      string,
      { files: number; found: number; sentences: number; first: number; top3: number }
    >()
    for (const file of files) {
      const ranks: number[] = []
      for (const query of distinctiveSentences(file, files)) {
        const { candidates } = await client.search({
          query,
          writeToken: report.writeToken,
          budgetMs: BUDGET_MS_MAX,
        })
        ranks.push(candidates.findIndex(({ documentId }) => file.ids.has(documentId)) + 1 || Infinity)
        if (ranks.at(-1) !== 1)
          console.error(`Rank ${ranks.at(-1)} for ${file.path}: ${JSON.stringify(query)}`)
      }
      for (const name of [formatOf(file.path) ?? extname(file.path), 'all']) {
        const row = rows.get(name) ?? { files: 0, found: 0, sentences: 0, first: 0, top3: 0 }
        row.files += 1
        row.found += Number(ranks.includes(1))
        row.sentences += ranks.length
        row.first += ranks.filter((rank) => rank === 1).length
        row.top3 += ranks.filter((rank) => rank <= 3).length
        // Moves the total to the end.
        rows.delete(name)
        rows.set(name, row)
      }
    }
    console.log(
      '\n| Format | Files | Found | Sentences | File first | In the top 3 |\n|---|--:|--:|--:|--:|--:|',
    )
    for (const [name, row] of rows) console.log(`| ${[name, ...Object.values(row)].join(' | ')} |`)
  } finally {
    await stack.close()
  }
}
