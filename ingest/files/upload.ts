import { isKnownEncoding } from '../../documents/formats/encoding.ts'
import type { ExtractOptions } from '../../documents/formats/extracted.ts'
import { type FileFormat, FORMAT_LIST, formatOfBody } from '../../documents/formats/file-formats.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import { fileQuerySchema } from '../../shared/wire/files.ts'
import type { Limits } from '../../shared/wire/limits.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { validateChange } from '../changes/validate.ts'

/** What a request says about its file. */
export interface Upload {
  id: string
  format: FileFormat
  /** For each of its documents. */
  fields: Pick<Upsert, 'metadata' | 'regions' | 'title' | 'url' | 'version'>
  options: ExtractOptions
}

const listOf = (names: string | undefined): string[] | undefined =>
  names?.match(/[^\s,"[\]](?:[^,"[\]]*[^\s,"[\]])?/g) ?? (names === undefined ? undefined : [])

function jsonOf(metadata: string | undefined): unknown {
  try {
    return metadata === undefined ? undefined : JSON.parse(metadata)
  } catch (cause) {
    throw new NearsideError('invalid_request', '"metadata" must be a JSON object, encoded for a URL.', {
      cause,
    })
  }
}

/** Throws before any of the body is read. */
export function uploadOf(id: string, request: Request, limits: Limits): Upload {
  const parameters = new URL(request.url).searchParams
  // Of two values one would be dropped, and with it a region or an ACL.
  const repeated = [...parameters.keys()].find((name) => parameters.getAll(name).length > 1)
  if (repeated !== undefined)
    throw new NearsideError(
      'invalid_request',
      `"${repeated.slice(0, 100)}" is given twice; put a list between commas.`,
    )
  const query = parseWith(fileQuerySchema, Object.fromEntries(parameters))
  const contentType = request.headers.get('content-type')
  if (contentType?.toLowerCase().startsWith('multipart/'))
    throw new NearsideError('unsupported_file', "The body must be the file's own bytes, and not a form.")
  if (!/^(?:identity)?$/i.test(request.headers.get('content-encoding') ?? ''))
    throw new NearsideError(
      'unsupported_file',
      "The body must be the file's own bytes, with no Content-Encoding.",
    )
  const { format, encoding: charset } = formatOfBody(contentType, id)
  if (format === undefined)
    throw new NearsideError(
      'unsupported_file',
      `Neither Content-Type nor the id's extension names a format. Nearside reads ${FORMAT_LIST}.`,
    )
  const { encoding = charset, dateOrder, delimiter, headerLine, title, url, version } = query
  if (encoding !== undefined && !isKnownEncoding(encoding))
    throw new NearsideError('invalid_request', 'The encoding must be one such as windows-1251 or shift_jis.')

  const metadata = jsonOf(query.metadata)
  if (metadata === null)
    throw new NearsideError('invalid_request', '"metadata" must be a JSON object, and not null.')
  const fields = { metadata, regions: listOf(query.regions), title, url, version } as Upload['fields']
  validateChange({ ...fields, op: 'upsert', id, text: '' }, limits)
  const columns = {
    ...{ id: query.idColumn, title: query.titleColumn, url: query.urlColumn },
    text: query.textColumn ? listOf(query.textColumn) : undefined,
    metadata: listOf(query.metadataColumns),
  }
  return { id, format, fields, options: { columns, encoding, dateOrder, delimiter, headerLine } }
}
