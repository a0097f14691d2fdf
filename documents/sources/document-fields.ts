import { posix } from 'node:path'
import type { Upsert } from '../../shared/wire/changes.ts'
import type { Metadata } from '../../shared/wire/filter.ts'
import { DEFAULT_LIMITS, type Limits } from '../../shared/wire/limits.ts'
import { overlayMetadata } from '../../shared/wire/overlay-metadata.ts'
import { collapseSpace } from '../chunking/block.ts'
import { type Extracted, type RecordPlace, unreadable } from '../formats/extracted.ts'
import { narrowRegions } from '../formats/regions.ts'
import { pageUrl } from '../sites/page-url.ts'
import type { SitePlace } from '../sites/site-finder.ts'

const TITLE_CHARS_MAX = 2000

export interface DocumentOptions {
  /** Where the folder is published. Without it, a document's `url` is its relative path. */
  baseUrl?: string
  /** Links leave out the extension, and a final `index`, as site generators do. */
  cleanUrls?: boolean
  /** Confines every document to these regions. */
  regions?: readonly string[]
  /** Laid over every document's own. */
  metadata?: Metadata
  /** The server's, where they are not the defaults. */
  limits?: Limits
}

/** Where a document was found. */
export interface Origin {
  id: string
  source: string
  relativePath: string
  /** Whether the document is the whole file, rather than a record in it. */
  isFile: boolean
  /** Set for the source of a site's page. */
  site?: SitePlace
  /** Where it was fetched from. */
  address?: string
}

function fileUrl({ relativePath, isFile }: Origin, { baseUrl, cleanUrls }: DocumentOptions): string {
  const isPage = isFile && cleanUrls && /\.(?:md|markdown|mdx|html?)$/i.test(relativePath)
  const path = isPage ? relativePath.replace(/\.\w+$/, '').replace(/(^|\/)index$/, '$1') : relativePath
  const encoded = path.toWellFormed().split('/').map(encodeURIComponent).join('/')
  return baseUrl === undefined ? encoded : `${baseUrl.replace(/\/$/, '')}/${encoded}`
}

/** A permalink starts at the site's root, which is the base URL or, if the two overlap, its host. */
function permalinkUrl(permalink: string, baseUrl = ''): string {
  const base = baseUrl.replace(/\/$/, '')
  const basePath = base.replace(/^https?:\/\/[^/]+/i, '')
  return (
    (permalink.startsWith(`${basePath}/`) ? base.slice(0, base.length - basePath.length) : base) + permalink
  )
}

function urlOf(
  { url: own, metadata }: Extracted,
  origin: Origin,
  options: DocumentOptions,
): string | undefined {
  const { baseUrl, cleanUrls } = options
  const { site, address, relativePath } = origin
  if (address !== undefined) return origin.isFile || !own ? address : own
  const isElsewhere = own && baseUrl === undefined
  const published =
    site && !isElsewhere && pageUrl(site, metadata ?? {}, { relativePath, baseUrl, cleanUrls })
  if (published) return published
  const permalink = origin.isFile && cleanUrls ? metadata?.permalink : undefined
  // One with a colon is a pattern, such as /:year/:title.
  if (typeof permalink === 'string' && /^\/(?!\/)[^:\s]*$/.test(permalink))
    return permalinkUrl(permalink, baseUrl)
  if (own && baseUrl === undefined) return own
  // A page's canonical link gives way to the flag; a record's own link is only completed by it.
  if (own && !origin.isFile)
    return URL.canParse(own, baseUrl) ? new URL(own, `${baseUrl?.replace(/\/$/, '')}/`).href : own
  return origin.isFile || baseUrl !== undefined ? fileUrl(origin, options) : undefined
}

/** Logs come with a terminal's colours, and fixed-width exports with padding. */
function withoutControlCodes(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is looked for
  return text.replace(/\u001b\[[\d;]{0,32}[mK]|\0/g, '')
}

function titleFromName(relativePath: string): string {
  return posix.parse(relativePath.replace(/\.gz$/i, '')).name.replace(/[_-]+/g, ' ')
}

function checkSizes({ id, text, metadata = {} }: Upsert, limits: Limits): void {
  const sizes = [
    ['id', id, limits.idBytesMax, 'shorten it'],
    ['text', text, limits.documentBytesMax, 'split it'],
    [
      'metadata',
      JSON.stringify(metadata),
      limits.metadataBytesMax,
      'shorten it, or choose --metadata-columns',
    ],
  ] as const
  for (const [name, value, bytesMax, remedy] of sizes) {
    const bytes = Buffer.byteLength(value)
    if (bytes > bytesMax)
      throw unreadable(`its ${name} is ${bytes} bytes, over the limit of ${bytesMax}; ${remedy}`)
  }
}

/** What a file can be filtered by, unless it has fields of these names. At the top, the folder is empty. */
export function placeOf(relativePath: string): { path: string; folder: string } {
  return { path: relativePath, folder: relativePath.slice(0, Math.max(0, relativePath.lastIndexOf('/'))) }
}

/** What follows a file's name in the id of one of its records. */
export function recordSuffix(ownId: string | undefined, record: RecordPlace | undefined): string {
  const key = ownId ?? record?.ordinal
  return key === undefined ? '' : `#${record?.sheet === undefined ? '' : `${record.sheet}/`}${key}`
}

export function toUpsert(document: Extracted, origin: Origin, options: DocumentOptions): Upsert {
  const named = document.title || (origin.isFile ? titleFromName(origin.relativePath) : '')
  const title = collapseSpace(withoutControlCodes(named))
  const url = urlOf(document, origin, options)
  const regions = narrowRegions(document.regions, options.regions, '--regions')
  const { text, format = 'text', version } = document
  const metadata = overlayMetadata(
    { ...placeOf(origin.relativePath), ...document.metadata },
    options.metadata,
  )
  const upsert: Upsert = {
    op: 'upsert',
    id: origin.id,
    ...(title !== '' && { title: title.slice(0, TITLE_CHARS_MAX).toWellFormed() }),
    ...(url && { url }),
    format,
    text: withoutControlCodes(text),
    metadata,
    ...(regions && { regions }),
    ...(version !== undefined && { version }),
    source: origin.source,
  }
  checkSizes(upsert, options.limits ?? DEFAULT_LIMITS)
  return upsert
}
