import { extname } from 'node:path'

const OFFICE = 'application/vnd.openxmlformats-officedocument'

/** Each format's extensions and media types. */
const NAMES = {
  markdown: ['.md', '.markdown', '.mdown', '.mkd', 'text/markdown', 'text/x-markdown'],
  mdx: ['.mdx', 'text/mdx'],
  html: ['.html', '.htm', '.xhtml', 'text/html', 'application/xhtml+xml'],
  text: ['.txt', '.text', 'text/plain'],
  rst: ['.rst', 'text/x-rst'],
  adoc: ['.adoc', 'text/asciidoc'],
  pdf: ['.pdf', 'application/pdf'],
  docx: ['.docx', `${OFFICE}.wordprocessingml.document`],
  pptx: ['.pptx', `${OFFICE}.presentationml.presentation`],
  xlsx: ['.xlsx', '.xlsm', `${OFFICE}.spreadsheetml.sheet`],
  epub: ['.epub', 'application/epub+zip'],
  csv: ['.csv', 'text/csv'],
  tsv: ['.tsv', '.tab', 'text/tab-separated-values'],
  json: ['.json', 'application/json'],
  jsonl: ['.jsonl', '.ndjson', 'application/jsonl', 'application/x-ndjson'],
}

export type FileFormat = keyof typeof NAMES

export const FILE_FORMATS = Object.keys(NAMES) as FileFormat[]

/** For messages. */
export const FORMAT_LIST = 'Markdown, MDX, HTML, PDF, DOCX, PPTX, XLSX, EPUB, text, CSV, TSV, JSON and JSONL'

const BINARY_FORMATS = ['pdf', 'docx', 'pptx', 'xlsx', 'epub'] as const

export type BinaryFormat = (typeof BINARY_FORMATS)[number]

export function isBinary(format: FileFormat): format is BinaryFormat {
  return BINARY_FORMATS.some((each) => each === format)
}

/** By extension, in any case, and through a final `.gz`. */
export function formatOf(fileName: string): FileFormat | undefined {
  const extension = extname(fileName.toLowerCase().replace(/\.gz$/, ''))
  return FILE_FORMATS.find((format) => NAMES[format].includes(extension))
}

/** For a file that comes over HTTP. Many programs send `text/plain` for any text, so that gives way to the name. */
export function formatOfBody(
  contentType: string | null,
  name: string,
): { format?: FileFormat; encoding?: string } {
  const [type, ...parameters] = (contentType ?? '').toLowerCase().split(/\s*;\s*/)
  const stated = FILE_FORMATS.find((format) => type.includes('/') && NAMES[format].includes(type))
  const charset = parameters
    .find((each) => each.startsWith('charset='))
    ?.slice('charset='.length)
    .replaceAll('"', '')
  return {
    format: stated === undefined || stated === 'text' ? (formatOf(name) ?? stated) : stated,
    // UTF-8 is known by its bytes, and is often claimed for what is not.
    encoding: /^utf-?8$/.test(charset ?? '') ? undefined : charset,
  }
}
