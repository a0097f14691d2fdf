// Checks links and text against what a site's real generator built:
//   NEARSIDE_SITE='vitepress docs docs/.vitepress/dist' npm run bench -- docs-sites
// The words are the generator, the sources, the built site and, if it is not /, the path that it is served under.
import { once } from 'node:events'
import { existsSync, readFileSync, statSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { parseHtml } from '../../documents/chunking/html-events.ts'
import type { GeneratorName } from '../../documents/sites/generators.ts'
import { readSources, type SourceOptions } from '../../documents/sources/read-sources.ts'
import { listWithSites } from '../../ops/crawl/list-site.ts'

const WHOLE_SECTIONS = { tokenizer: { count: () => 0 }, tokensMax: 1000 }
const CODE = /^(`{3,}).*\n[\s\S]*?\n\1$|`[^`]+`/gm
const MARKUP =
  /^\s*(?::::|!!!|\?\?\?|=== "|<<<)|<\/?(?:[A-Z]\w+|script|style|svg-image)[\s/>]|\{\{|\{%|\{[#:]|\[!\w|\[\[toc|:docstring:/m

async function linksOf(paths: string[], options: SourceOptions) {
  const links: { url: string; anchor?: string; prose: string }[] = []
  for await (const event of readSources(paths, options)) {
    if (event.kind !== 'document') continue
    for (const { anchor, headings, text } of chunkDocument(event.upsert, WHOLE_SECTIONS))
      links.push({
        url: event.upsert.url ?? '',
        anchor,
        prose: [...headings, text.replace(CODE, '')].join('\n'),
      })
  }
  return links
}

export async function run(): Promise<void> {
  const [site, sources, built, base = '/'] = process.env.NEARSIDE_SITE?.split(' ') ?? []
  if (built === undefined)
    throw new Error('Set NEARSIDE_SITE, as the top of bench/suites/docs-sites.ts shows.')
  function fileOf(url: string): string | undefined {
    const path = decodeURIComponent(new URL(url, 'http://site').pathname)
    const names = path.startsWith(base)
      ? ['', '.html', '/index.html'].map((end) => join(built, path.slice(base.length) + end))
      : []
    return names.find((name) => existsSync(name) && statSync(name).isFile())
  }
  function exists({ url, anchor }: { url: string; anchor?: string }): boolean {
    const file = fileOf(url)
    const ids = new Set<string | undefined>([undefined])
    if (file)
      parseHtml(readFileSync(file, 'utf8'), { open: (_, { id }) => ids.add(id), text() {}, close() {} })
    return file !== undefined && ids.has(anchor)
  }
  const server = createServer(({ url = '' }, response) => {
    const file = fileOf(url)
    const type = file?.endsWith('.html') ? 'text/html' : 'application/octet-stream'
    response.writeHead(file ? 200 : 404, { 'content-type': type }).end(file && readFileSync(file))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}${base}`
  const fromSources = await linksOf([sources], { site: site as GeneratorName })
  const listing = await listWithSites([address], {})
    .catch(console.error)
    .finally(() => server.close())
  const crawled = listing ? await linksOf([], { listing }) : []

  const pagesOf = (links: typeof crawled): Set<string | undefined> =>
    new Set(links.map(({ url }) => fileOf(url)))
  console.log(
    '| Read from | Pages | In the other too | Sections | Whose link exists | With markup |\n|---|--:|--:|--:|--:|--:|',
  )
  for (const [name, links, other] of [
    ['Sources', fromSources, crawled],
    ['A crawl', crawled, fromSources],
  ] as const) {
    const dead = links.filter((link) => !exists(link))
    const marked = links.filter(({ prose }) => MARKUP.test(prose))
    const shared = [...pagesOf(links)].filter((page) => pagesOf(other).has(page))
    console.log(
      `| ${[name, pagesOf(links).size, shared.length, links.length, links.length - dead.length, marked.length].join(' | ')} |`,
    )
    for (const { url, anchor } of dead) console.error(`Dead: ${url}#${anchor}`)
    for (const { url, prose } of marked)
      console.error(`Markup in ${url}: ${prose.slice(prose.search(MARKUP)).slice(0, 80)}`)
  }
}
