import { NearsideError } from '../../shared/base/errors.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import type { GeneratorName } from '../sites/generators.ts'
import type { DateOrder } from './dates.ts'

/** What a file, or one record in it, says about a document. */
export type Extracted = Omit<Upsert, 'op' | 'id' | 'source'> & {
  /** A record's own id. */
  id?: string
  /** What was read in doubt, or left out. Worded as a `reason` is, and in the same words for each record of a file. */
  warnings?: string[]
  /** The field that marks it as a draft, or as not to be indexed. */
  draftMark?: string
  /** Its text is whatever fields the data has, and not something written for readers. */
  isRawData?: boolean
}

/** Where in its file a record stands. */
export interface RecordPlace {
  /** Counted from 1, without empty rows. It names a record that has no id. */
  ordinal: number
  /** The sheet of a workbook. Each has its own ids and ordinals. */
  sheet?: string
  /** For people: "line 7", "record 3". */
  label: string
}

/** A document, or why one record is none. `record` is absent when the whole file is the document. */
export type Extraction =
  { document: Extracted; record?: RecordPlace } | { reason: string; record: RecordPlace }

/** Names of columns, or of JSON fields, in any case. Those left out are guessed. */
export interface ColumnNames {
  id?: string
  title?: string
  url?: string
  text?: string[]
  /** By default, all that have no other use. */
  metadata?: string[]
}

export interface ExtractOptions {
  columns?: ColumnNames
  /** For text that is neither UTF-8 nor UTF-16, such as `shift_jis`. */
  encoding?: string
  delimiter?: string
  /** The line of a CSV file, or the row of a sheet, that names its columns. */
  headerLine?: number
  /** For dates such as 05/03/2024. */
  dateOrder?: DateOrder
  /** The generator whose source a page is. */
  site?: GeneratorName
  signal?: AbortSignal
}

/** `reason` follows the file's name in a report, so it starts in lower case and leaves the name out. */
export function unreadable(reason: string, cause?: unknown): NearsideError {
  return new NearsideError('unreadable_file', reason, { cause })
}
