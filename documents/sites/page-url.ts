import { posix } from 'node:path'
import type { Metadata } from '../../shared/wire/filter.ts'
import { GENERATORS } from './generators.ts'
import type { SitePlace } from './site-finder.ts'

const segmentsOf = (path: string): string[] => path.split('/').filter((name) => name !== '' && name !== '.')

const encoded = (path: string): string => path.toWellFormed().split('/').map(encodeURIComponent).join('/')

/** `--base-url` may be the site's home or the address of the named folder. This takes off what they do not share. */
function rootUnder(baseUrl: string, folderAddress: string): string {
  const base = baseUrl.replace(/\/$/, '')
  const names = segmentsOf(folderAddress)
  for (let count = names.length; count > 0; count--) {
    const end = `/${names.slice(0, count).join('/')}`
    if (base.endsWith(end)) return base.slice(0, -end.length)
  }
  return base
}

/** The address that the generator gives a page. Undefined if it makes no page of the file. */
export function pageUrl(
  { generator, config, route, path }: SitePlace,
  frontMatter: Metadata,
  {
    relativePath,
    baseUrl,
    cleanUrls = false,
  }: { relativePath: string; baseUrl?: string; cleanUrls?: boolean },
): string | undefined {
  const rules = GENERATORS[generator]
  const address = rules.address({ path: path.replace(/\.\w+$/, ''), frontMatter, config, cleanUrls })
  if (address === undefined) return undefined
  const [, origin = '', homePath] = /^(https?:\/\/[^/]+)?(.*)/is.exec(rules.home(config)) ?? []
  const section = posix.join('/', homePath, route, '/')
  const namedFolder = path.slice(0, Math.max(path.length - relativePath.length, 0))
  const root = baseUrl === undefined ? origin : rootUnder(baseUrl, section + encoded(namedFolder))
  return root + section + encoded(address)
}
