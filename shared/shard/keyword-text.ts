import { type Chunk, searchableText } from '../wire/chunk.ts'
import type { Metadata } from '../wire/filter.ts'
import type { KeywordText } from './keyword/chunk-terms.ts'
import { languageOfTag } from './keyword/languages.ts'

/** What the keyword index is given of a document's chunks, the first of which is at `firstChunk`. */
export function keywordTexts(
  { title, metadata = {} }: { title?: string; metadata?: Metadata },
  chunks: readonly Chunk[],
  firstChunk = 0,
): KeywordText[] {
  const language = languageOfTag(metadata.lang ?? metadata.language ?? metadata.locale)
  return chunks.map((chunk, at) => ({
    text: searchableText(title, chunk),
    title: firstChunk + at === 0 ? title : undefined,
    heading: chunk.headings.at(-1),
    language,
  }))
}
