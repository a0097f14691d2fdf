import { type Command, InvalidArgumentError, Option } from 'commander'
import { DATE_ORDERS, type DateOrder } from '../documents/formats/dates.ts'
import { isKnownEncoding } from '../documents/formats/encoding.ts'
import { FILE_FORMATS, type FileFormat } from '../documents/formats/file-formats.ts'
import { quoteLargeNumbers } from '../documents/formats/json-values.ts'
import { GENERATOR_NAMES, type GeneratorName } from '../documents/sites/generators.ts'
import type { SourceOptions } from '../documents/sources/read-sources.ts'
import type { Metadata } from '../shared/wire/filter.ts'
import { isJsonObject } from '../shared/wire/json-object.ts'
import { type CommonOptions, commaList } from './common-options.ts'
import { positiveInteger } from './flag-values.ts'

export interface SourceFlags extends CommonOptions {
  baseUrl?: string
  cleanUrls?: boolean
  site?: GeneratorName
  metadata?: Metadata
  dateOrder?: DateOrder
  exclude?: string[]
  followLinks?: boolean
  ignore?: boolean
  idPrefix?: string
  format?: FileFormat
  encoding?: string
  idColumn?: string
  titleColumn?: string
  urlColumn?: string
  textColumn?: string[]
  metadataColumns?: string[]
  delimiter?: string
  headerLine?: number
}

function baseUrl(value: string): string {
  if (/^https?:\/\//i.test(value) ? URL.canParse(value) : value.startsWith('/')) return value
  throw new InvalidArgumentError('It must start with https://, http:// or /.')
}

function encoding(value: string): string {
  if (isKnownEncoding(value)) return value
  throw new InvalidArgumentError('It must name an encoding, such as windows-1251 or shift_jis.')
}

function delimiter(value: string): string {
  if (value === 'tab' || value === '\\t') return '\t'
  if (/^[^"\r\n]$/.test(value)) return value
  throw new InvalidArgumentError('It must be one character, or "tab".')
}

function metadata(value: string): Metadata {
  let json: unknown
  try {
    json = JSON.parse(value)
  } catch {
    // The message below shows what is wanted.
  }
  if (!isJsonObject(json))
    throw new InvalidArgumentError(`It must be a JSON object, such as '{"acl":["hr"]}'.`)
  if (quoteLargeNumbers(value) !== value)
    throw new InvalidArgumentError('Put a number beyond 2^53 in quotes, to keep it exact.')
  return json
}

function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value]
}

/** The flags of every command that reads files. */
export function addSourceFlags(command: Command): Command {
  const format = new Option('--format <name>', 'read the files named as this, whatever their extension')
  return command
    .optionsGroup('Files:')
    .option('--base-url <url>', 'where the folder is published, for links', baseUrl)
    .option('--clean-urls', 'leave the extension and a final "index" out of links')
    .addOption(
      new Option(
        '--site <generator>',
        'whose links and anchors to use (default: by its configuration file)',
      ).choices(GENERATOR_NAMES),
    )
    .option('--metadata <json>', 'add this to every document', metadata)
    .option('--exclude <glob>', 'skip what matches; may be repeated', repeated)
    .option('--no-ignore', 'also read what .gitignore and .nearsideignore hide')
    .option('--follow-links', 'follow symbolic links inside folders')
    .option('--id-prefix <text>', 'put this before every id')
    .addOption(format.choices(FILE_FORMATS))
    .option('--encoding <name>', 'of files that are not Unicode (default: windows-1252)', encoding)
    .addOption(new Option('--date-order <order>', 'for dates such as 05/03/2024').choices(DATE_ORDERS))
    .optionsGroup('Rows of CSV and XLSX, and records of JSON (guessed by default):')
    .option('--id-column <name>', 'the id')
    .option('--title-column <name>', 'the title')
    .option('--url-column <name>', 'the link')
    .option('--text-column <names>', 'the text; several are joined', commaList)
    .option(
      '--metadata-columns <names>',
      'keep only these as metadata; a public site also takes them from front matter',
      commaList,
    )
    .option('--delimiter <character>', 'between cells', delimiter)
    .option('--header-line <number>', 'the line that names the columns', positiveInteger)
    .optionsGroup('Options:')
}

export function sourceOptionsOf(flags: SourceFlags): SourceOptions {
  const { baseUrl, cleanUrls, exclude, followLinks, idPrefix, format, encoding, delimiter, headerLine } =
    flags
  const columns = {
    id: flags.idColumn,
    title: flags.titleColumn,
    url: flags.urlColumn,
    text: flags.textColumn?.length ? flags.textColumn : undefined,
    metadata: flags.metadataColumns,
  }
  const files = { exclude, followLinks, ignore: flags.ignore, format, encoding, skipFolders: [flags.data] }
  const { site, metadata, dateOrder } = flags
  return { ...files, baseUrl, cleanUrls, site, metadata, idPrefix, columns, delimiter, headerLine, dateOrder }
}
