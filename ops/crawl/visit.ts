import { readFile } from 'node:fs/promises'
import { isKnownEncoding } from '../../documents/formats/encoding.ts'
import { type FileFormat, formatOfBody, isBinary } from '../../documents/formats/file-formats.ts'
import type { Fetcher } from './fetcher.ts'
import { linksOf, type PageLinks } from './page-links.ts'
import type { PageStore, StoredPage } from './page-store.ts'
import { redirectOf } from './site-files.ts'

export interface Page extends PageLinks, Omit<StoredPage, 'headers'> {
  kind: 'page'
  format: FileFormat
  encoding: string | undefined
}

export type Visit =
  | Page
  | { kind: 'moved'; to: string; isTemporary?: boolean }
  /** There is certainly no document there. */
  | { kind: 'absent'; reason: string }
  /** `hidesLinks` if other pages may be reached only through it. */
  | { kind: 'failed'; reason: string; hidesLinks: boolean }

/** Data and source files that a page links to are not what its readers came for, unless `isNamed`. */
export async function visit(
  url: string,
  isNamed: boolean,
  fetcher: Fetcher,
  store: PageStore,
): Promise<Visit> {
  const typeOf = (contentType: string | null | undefined): ReturnType<typeof formatOfBody> => {
    const { format, encoding } = formatOfBody(contentType ?? null, new URL(url).pathname)
    const isRead = format && (isNamed || format === 'html' || (isBinary(format) && format !== 'xlsx'))
    return isRead ? { format, encoding: encoding && isKnownEncoding(encoding) ? encoding : undefined } : {}
  }
  const earlier = await store.get(url)
  const { etag, 'last-modified': modified } = earlier?.headers ?? {}
  const conditions = { ...(etag ? { 'if-none-match': etag } : modified && { 'if-modified-since': modified }) }
  const reply = await fetcher.get(
    url,
    conditions,
    (headers) => typeOf(headers.get('content-type')).format !== undefined,
  )
  if ('failure' in reply) return { kind: 'failed', reason: reply.failure, hidesLinks: !reply.isLasting }
  const { status } = reply
  const to = redirectOf(reply, url)
  if (to !== undefined) return { kind: 'moved', to, isTemporary: status !== 301 && status !== 308 }
  if (status === 404 || status === 410) return { kind: 'absent', reason: `it answers ${status}` }
  const unchanged = status === 304 ? earlier : undefined
  if (status !== 200 && !unchanged)
    return { kind: 'failed', reason: `it answers ${status}`, hidesLinks: true }

  const { format, encoding } = typeOf(
    unchanged ? unchanged.headers['content-type'] : reply.headers.get('content-type'),
  )
  if (format === undefined) return { kind: 'absent', reason: 'it is neither a page nor a document' }
  const { headers, ...stored } = unchanged ?? (await store.put(url, reply.body, reply.headers))
  const html =
    format === 'html'
      ? new TextDecoder(encoding).decode(unchanged ? await readFile(stored.copy) : reply.body)
      : ''
  const robotsTag = reply.headers.get('x-robots-tag') ?? headers['x-robots-tag']
  const links = linksOf(url, html, { ...headers, 'x-robots-tag': robotsTag })
  if (links.forwardsTo && links.forwardsTo !== url) return { kind: 'moved', to: links.forwardsTo }
  return { kind: 'page', format, encoding, ...stored, ...links }
}
