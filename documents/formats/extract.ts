import { type Extraction, type ExtractOptions, unreadable } from './extracted.ts'
import { type FileBytes, MIB } from './file-bytes.ts'
import { type BinaryFormat, type FileFormat, isBinary } from './file-formats.ts'
import { FileText } from './file-text.ts'
import { withoutAsciiDocComments, withoutRstComments } from './markup-comments.ts'

// Each parser is loaded when it is first needed, so that the commands start sooner.

const BINARY_BYTES_MAX = 256 * MIB

const SHOWN_TEXT = {
  text: (text: string): string => text,
  rst: withoutRstComments,
  adoc: withoutAsciiDocComments,
}

function withoutTrailingSpace(text: string): string {
  return text.replace(/(?<![ \t])[ \t]+$/gm, '').trimEnd()
}

async function* extractBinary(
  bytes: Buffer,
  format: BinaryFormat,
  options: ExtractOptions,
): AsyncGenerator<Extraction> {
  if (bytes.length === 0) throw unreadable('it has no bytes; copy or download it again')
  if (format === 'pdf') yield { document: await (await import('./pdf/pdf.ts')).extractPdf(bytes) }
  else if (format === 'docx') yield { document: await (await import('./office/docx.ts')).extractDocx(bytes) }
  else if (format === 'pptx') yield { document: (await import('./office/pptx.ts')).extractPptx(bytes) }
  else if (format === 'epub') yield { document: (await import('./office/epub.ts')).extractEpub(bytes) }
  else yield* (await import('./office/xlsx.ts')).extractXlsx(bytes, options)
}

/** The documents in a file. Throws `unreadable_file` when the file, or the rest of it, cannot be read. */
export async function* extract(
  file: FileBytes,
  format: FileFormat,
  options: ExtractOptions,
): AsyncGenerator<Extraction> {
  if (isBinary(format)) return yield* extractBinary(await file.whole(BINARY_BYTES_MAX), format, options)
  const text = new FileText(file, options.encoding)
  if (format === 'csv' || format === 'tsv') {
    const { extractCsv } = await import('./tables/csv.ts')
    yield* extractCsv(text, format === 'csv' ? ',' : '\t', options)
  } else if (format === 'json' || format === 'jsonl') {
    const { extractJson } = await import('./json.ts')
    yield* extractJson(text, format, options.columns ?? {})
  } else if (format === 'html') {
    const { extractHtmlPage } = await import('./html.ts')
    yield { document: extractHtmlPage(await text.whole(), options) }
  } else if (format === 'text' || format === 'rst' || format === 'adoc') {
    const { withFrontMatter } = await import('./front-matter.ts')
    const source = withoutTrailingSpace(await text.whole())
    yield {
      document: withFrontMatter(source, { ...options, isPlainText: true }, (body) => ({
        text: SHOWN_TEXT[format](body),
      })),
    }
  } else {
    const { extractMarkdown } = await import('./markdown.ts')
    yield { document: extractMarkdown(withoutTrailingSpace(await text.whole()), format, options) }
  }
}
