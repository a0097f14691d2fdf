import { parse } from 'csv-parse/sync'
import { FileBytes } from '../documents/formats/file-bytes.ts'
import { FileText } from '../documents/formats/file-text.ts'
import { messageOf, NearsideError } from '../shared/base/errors.ts'
import { parseWith } from '../shared/wire/parse.ts'
import { type Synonyms, synonymsSchema } from '../shared/wire/search.ts'

export const SYNONYMS_HELP =
  'groups of equivalent terms: a JSON list of lists, or a line for each, with commas'

function groupsIn(text: string): unknown {
  if (/^\s*[[{]/.test(text)) {
    const json = JSON.parse(text)
    return json.synonyms ?? json
  }
  if (text.includes('=>'))
    throw new Error('One-way rules, with "=>", are not supported; list equivalent terms.')
  const dialect = { delimiter: [',', ';', '\t'], comment: '#', comment_no_infix: true, trim: true }
  const rows: string[][] = parse(text, { ...dialect, relax_column_count: true, relax_quotes: true })
  return rows.map((row) => row.filter(Boolean)).filter((row) => row.length > 0)
}

export async function readSynonyms(path: string): Promise<Synonyms> {
  try {
    return parseWith(synonymsSchema, groupsIn(await new FileText(new FileBytes(path)).whole()))
  } catch (cause) {
    throw new NearsideError('invalid_request', `--synonyms ${path}: ${messageOf(cause)}`, { cause })
  }
}
