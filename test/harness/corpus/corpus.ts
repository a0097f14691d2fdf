/** The documents under load: whole Wikipedia passages, indexed under the vectors of their openings. */
import { join } from 'node:path'
import { chunkDocument } from '../../../documents/chunking/chunker.ts'
import { DEFAULT_EMBEDDER, loadTokenizer, prepareModel } from '../../../node/models/prepare.ts'
import { VectorCache } from '../../../node/models/vector-cache.ts'
import { assert } from '../../../shared/base/errors.ts'
import type { TokenCounter } from '../../../shared/model/model.ts'
import type { Upsert } from '../../../shared/wire/changes.ts'
import { searchableText } from '../../../shared/wire/chunk.ts'
import { readRows } from './rows.ts'
import { loadWikiVectors } from './wiki-vectors.ts'

export const TENANT = 'wiki'
export const QUIET_TENANT = 'quiet'

const CHUNKS = 50_000
const QUIET_CHUNKS = 1000
/** Further passages, for the writes. A prime, so that a document is not given the same one twice running. */
const SPARE_CHUNKS = 1009
const SECTIONS_PER_DOCUMENT = 10

export interface Corpus {
  documents: Record<string, Upsert[]>
  /** Markdown of one chunk each. */
  spare: string[]
}

const literal = (text: string): string =>
  text
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/^\W|[\\`*_[\]<>#&|~{}]/g, (sign) => (/[!-~]/.test(sign) ? `\\${sign}` : sign))

/** A Markdown section that makes exactly one chunk: a passage too long for that loses its end. */
function sectionOf(title: string, passage: string, tokenizer: TokenCounter, tokensMax: number) {
  for (let text = passage; ; ) {
    const markdown = `## ${literal(title)}\n\n${literal(text)}\n\n`
    const [first, second] = chunkDocument({ text: markdown, format: 'markdown' }, { tokenizer, tokensMax })
    if (second === undefined) return { markdown, embedded: searchableText(undefined, first) }
    assert(first.text.length < text.length, 'a first chunk is shorter than its passage')
    text = first.text
  }
}

function documentsOf(sections: readonly string[]): Upsert[] {
  return Array.from({ length: sections.length / SECTIONS_PER_DOCUMENT }, (_, at) => ({
    op: 'upsert',
    id: `document-${at}`,
    format: 'markdown',
    text: sections.slice(at * SECTIONS_PER_DOCUMENT, (at + 1) * SECTIONS_PER_DOCUMENT).join(''),
  }))
}

/**
 * Also fills ingest's vector caches: one for the documents and one for the spare passages. They are kept apart
 * from the user's own, since these vectors are not what the model gives for the whole text.
 */
export async function prepareCorpus(
  collections: string,
  caches: Record<keyof Corpus, string>,
  embedder = DEFAULT_EMBEDDER,
): Promise<Corpus> {
  const passages = CHUNKS + SPARE_CHUNKS
  const { vectors } = await loadWikiVectors(collections, { passages, questions: 1 })
  const rows = await readRows(join(collections, 'wiki-75k/corpus.jsonl.gz'), passages)
  const model = await prepareModel(embedder)
  const tokenizer = await loadTokenizer(model)
  const [forDocuments, forSpare] = [caches.documents, caches.spare].map(
    (folder) => new VectorCache(folder, model),
  )
  const sections = rows.map(({ title, text }, at) => {
    const { markdown, embedded } = sectionOf(title, text, tokenizer, tokenizer.textTokensMax)
    const cache = at < CHUNKS ? forDocuments : forSpare
    cache.put(embedded, 'passage', { vector: vectors[at], tokens: 0, truncated: true })
    return markdown
  })
  for (const cache of [forDocuments, forSpare]) cache.close()
  const documents = {
    [TENANT]: documentsOf(sections.slice(0, CHUNKS)),
    [QUIET_TENANT]: documentsOf(sections.slice(0, QUIET_CHUNKS)),
  }
  return { documents, spare: sections.slice(CHUNKS) }
}
