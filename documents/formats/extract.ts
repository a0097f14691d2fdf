import { extname } from 'node:path'
import type { Extraction, ExtractOptions } from './extracted.ts'
import type { FileBytes } from './file-bytes.ts'
import { FileText } from './file-text.ts'
import { withoutAsciiDocComments, withoutRstComments } from './markup-comments.ts'

const EXTENSIONS = {
  markdown: ['.md', '.markdown', '.mdown', '.mkd'],
  mdx: ['.mdx'],
  html: ['.html', '.htm', '.xhtml'],
  text: ['.txt', '.text'],
  rst: ['.rst'],
  adoc: ['.adoc'],
  pdf: ['.pdf'],
  docx: ['.docx'],
  csv: ['.csv'],
  tsv: ['.tsv', '.tab'],
  json: ['.json'],
  jsonl: ['.jsonl', '.ndjson'],
}

const SHOWN_TEXT = {
  text: (text: string): string => text,
  rst: withoutRstComments,
  adoc: withoutAsciiDocComments,
}

export type FileFormat = keyof typeof EXTENSIONS

export const FILE_FORMATS = Object.keys(EXTENSIONS) as FileFormat[]

/** By extension, in any case, and through a final `.gz`. */
export function formatOf(fileName: string): FileFormat | undefined {
  const extension = extname(fileName.toLowerCase().replace(/\.gz$/, ''))
  return FILE_FORMATS.find((format) => EXTENSIONS[format].includes(extension))
}

function withoutTrailingSpace(text: string): string {
  return text.replace(/(?<![ \t])[ \t]+$/gm, '').trimEnd()
}

/** The documents in a file. Throws `unreadable_file` when the file, or the rest of it, cannot be read. */
export async function* extract(
  file: FileBytes,
  format: FileFormat,
  options: ExtractOptions,
): AsyncGenerator<Extraction> {
  if (format === 'pdf' || format === 'docx') {
    const { extractBinary } = await import('./binary-documents.ts')
    yield { document: await extractBinary(file, format, options.signal) }
    return
  }
  const text = new FileText(file, options.encoding)
  const { columns = {} } = options
  // Each parser is loaded when it is first needed, so that the commands start sooner.
  if (format === 'csv' || format === 'tsv') {
    const { extractCsv } = await import('./csv.ts')
    yield* extractCsv(text, format === 'csv' ? ',' : '\t', options)
  } else if (format === 'json' || format === 'jsonl') {
    const { extractJson } = await import('./json.ts')
    yield* extractJson(text, format, columns)
  } else if (format === 'html') {
    const { extractHtmlPage } = await import('./html.ts')
    yield { document: extractHtmlPage(await text.whole(), columns) }
  } else if (format === 'text' || format === 'rst' || format === 'adoc') {
    const { withFrontMatter } = await import('./front-matter.ts')
    const source = withoutTrailingSpace(await text.whole())
    yield {
      document: withFrontMatter(source, { columns, isPlainText: true }, (body) => ({
        text: SHOWN_TEXT[format](body),
      })),
    }
  } else {
    const { extractMarkdown } = await import('./markdown.ts')
    yield { document: extractMarkdown(withoutTrailingSpace(await text.whole()), format, columns) }
  }
}
