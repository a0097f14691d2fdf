import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { afterAll, expect, it, onTestFinished, vi } from 'vitest'
import { listWithSites } from '../../ops/crawl/list-site.ts'
import { ingestPaths } from '../../ops/sync/ingest-paths.ts'
import { NearsideClient } from '../../shared/client/index.ts'
import { linesFrom, pdfOf } from '../harness/binary-files.ts'
import { startTestStack, temporaryFolder } from '../harness/stack.ts'

const stack = await startTestStack({ regions: ['eu'] })
// A crawl keeps copies of its pages, which must not pile up in the user's cache.
const cache = temporaryFolder()
vi.stubEnv('NEARSIDE_CACHE', cache)
afterAll(() => stack.close().finally(() => rmSync(cache, { recursive: true })))

const page = (text, links = [], head = '') =>
  `${head}<nav>${links.map((link) => `<a href="${link}">x</a>`).join('')}</nav><main>${text}</main>`
const sitemap = (paths) => `<urlset>${paths.map((path) => `<url><loc>${path}</loc></url>`).join('')}</urlset>`

/** A route is a body, `[status, headers, body]`, or a function that gives one. */
async function serve(routes) {
  const asked = []
  const server = createServer(({ url, headers }, response) => {
    const route = typeof routes[url] === 'function' ? routes[url]() : (routes[url] ?? [404])
    const [status, own, body] = Array.isArray(route) ? route : [200, {}, route]
    const etag = `"${Buffer.from(body ?? '')
      .toString('base64url')
      .slice(-200)}"`
    const code = status === 200 && headers['if-none-match'] === etag ? 304 : status
    asked.push({ url, code, atMs: Date.now() })
    response.writeHead(code, { 'content-type': 'text/html', etag, ...own }).end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const close = () => new Promise((resolve) => server.close(resolve).closeAllConnections())
  onTestFinished(close)
  const origin = `http://127.0.0.1:${server.address().port}`
  const found = async (path, options = {}) =>
    (await listWithSites([origin + path], options)).files.map((file) => file.path.slice(origin.length))
  return { origin, asked, found, close }
}

it('stays inside the origin and path, also across redirects, and obeys what the site says', async () => {
  const other = await serve({ '/': page('Other') })
  const links = [
    'a#x',
    'a?utm_source=y',
    '/blog',
    '/docs-old',
    other.origin,
    'away',
    'moved',
    'private/x',
    'draft',
    'print',
    'index.html',
    'x.png',
    'data.json',
    'm.pdf',
  ]
  const site = await serve({
    '/robots.txt': 'User-agent: *\nDisallow: /docs/private',
    '/docs': [301, { location: '/docs/' }],
    '/docs/': page('Home', links),
    '/docs/index.html': page('Home', links),
    '/docs/a': page('A'),
    '/docs/away': [302, { location: other.origin }],
    '/docs/moved': [301, { location: 'b' }],
    '/docs/b': [
      200,
      { 'x-robots-tag': 'otherbot: noindex' },
      page('B', ['unfollowed'], '<meta name="robots" content="nofollow">'),
    ],
    '/docs/draft': page('Draft', ['c'], '<meta name="robots" content="noindex">'),
    '/docs/c': [200, { 'x-robots-tag': 'noindex' }, page('C')],
    '/docs/print': page('A, for print', [], '<link rel="canonical" href="a">'),
    '/docs/data.json': [200, { 'content-type': 'application/json' }, '{}'],
    '/docs/m.pdf': [200, { 'content-type': 'application/pdf' }, pdfOf([linesFrom(700, ['Manual'])])],
    '/sitemap.xml': sitemap(['/docs/orphan', '/blog']),
    '/docs/orphan': page('Orphan'),
  })
  expect(await site.found('/docs')).toEqual(['/docs/', '/docs/a', '/docs/b', '/docs/m.pdf', '/docs/orphan'])
  expect(other.asked).toEqual([])
  expect(
    site.asked.map(({ url }) => url).filter((url) => /blog|old|private|png|unfollowed|utm/.test(url)),
  ).toEqual([])
  expect(await site.found('/docs', { drafts: true, exclude: ['*.pdf', 'orphan'] })).toEqual([
    '/docs/',
    '/docs/a',
    '/docs/b',
    '/docs/c',
    '/docs/draft',
  ])
  expect(site.asked.filter(({ url }) => url === '/docs/a').map(({ code }) => code)).toEqual([200, 304])
  await expect(site.found('/docs/away')).rejects.toThrow(`redirects to ${other.origin}/, which is outside it`)
})

it('follows a sitemap alone, through an index', async () => {
  const site = await serve({
    '/map.xml': '<sitemapindex><sitemap><loc>/part.xml</loc></sitemap></sitemapindex>',
    '/part.xml': sitemap(['/a']),
    '/a': page('A', ['/b']),
    '/b': page('B'),
  })
  expect(await site.found('/map.xml')).toEqual(['/a'])
})

it('takes no page for another, and finds every noindex', async () => {
  const rules = await serve({ '/robots.txt': 'User-agent: *\nDisallow: /c' })
  const routes = {
    '/robots.txt': [301, { location: `${rules.origin}/robots.txt` }],
    '/': page('Home', ['p?ref=1', 'a', 'b', 'c', 'd']),
    '/p?ref=1': page('Part 1'),
    '/a': page('A', [], '<noscript><meta http-equiv="refresh" content="0; url=/nojs"></noscript>'),
    '/b': [200, { 'x-robots-tag': 'unavailable_after: 25 Jun 2090 15:00:00 PST, noindex' }, page('B')],
    '/c': page('C'),
    '/d': page('D'),
  }
  const site = await serve(routes)
  expect(await site.found('/')).toEqual(['/', '/a', '/d', '/p?ref=1'])
  routes['/d'] = [200, { 'x-robots-tag': 'noindex' }, page('D')]
  expect(await site.found('/')).toEqual(['/', '/a', '/p?ref=1'])
})

it.each([
  ['a sitemap is withheld', { '/sitemap.xml': [403] }, '/', 'answers 403'],
  [
    'a page redirects out for now',
    { '/a.html': [302, { location: 'https://status.example/' }] },
    '/',
    'time being',
  ],
  ['a page redirects home for now', { '/a.html': [307, { location: '/' }] }, '/', 'time being'],
  ['every address gives one page', { every: page('Back soon') }, '/', 'under maintenance'],
  ['only one page is named', { '/sitemap.xml': [404] }, '/a.html', '--replace'],
])('changes nothing in a sync when %s', async (name, changes, start, cause) => {
  const routes = {
    '/': page('Home', ['a.html', 'b', 'c']),
    '/a.html': page('A', ['deep', 'b', 'c']),
    '/sitemap.xml': sitemap(['/orphan']),
    ...Object.fromEntries(['b', 'c', 'deep', 'orphan'].map((each) => [`/${each}`, page(each)])),
  }
  const { origin } = await serve(new Proxy(routes, { get: (_, url) => routes.every ?? routes[url] }))
  const client = new NearsideClient({ ingestUrl: stack.addresses.ingest, token: await stack.token(name) })
  async function sync(path) {
    const paths = [origin + path]
    return ingestPaths({ paths, client, sync: true, listing: await listWithSites(paths, { sync: true }) })
  }
  expect((await sync('/')).applied).toBe(6)
  Object.assign(routes, changes)
  const { applied, deleted, refused } = await sync(start).catch(({ message }) => ({
    applied: 0,
    deleted: 0,
    refused: [{ reason: message }],
  }))
  expect([applied, deleted, refused[0].reason]).toEqual([0, 0, expect.stringContaining(cause)])
})

it('waits as Retry-After asks', async () => {
  const replies = [[429, { 'retry-after': '1' }], page('Home')]
  const site = await serve({ '/': () => replies.shift() })
  expect(await site.found('/')).toEqual(['/'])
  const [first, second] = site.asked.filter(({ url }) => url === '/')
  expect(second.atMs - first.atMs).toBeGreaterThanOrEqual(990)
})

it('stops at its limits, and says so', async () => {
  const endless = new Proxy(
    {},
    {
      get: (_, url) =>
        /^\/\d*$/.test(String(url)) ? page(url, [`/${Number(String(url).slice(1)) + 1}`]) : undefined,
    },
  )
  const { origin } = await serve(endless)
  for (const [limit, count, flag] of [
    [{ pagesMax: 5 }, 5, '--pages-max'],
    [{ depthMax: 2 }, 3, '--depth-max'],
  ]) {
    const { files, notices } = await listWithSites([origin], limit)
    expect([files.length, notices.at(-1).reason]).toEqual([count, expect.stringContaining(flag)])
  }
  const large = await serve({ '/': [200, { 'content-length': String(2 ** 30) }, 'x'] })
  await expect(large.found('/')).rejects.toThrow('larger than 32 MiB')
})

it('syncs: a page goes when it is gone or unlinked, and never because the site is down', async () => {
  const names = ['a', 'b', 'c', 'd', 'e']
  const routes = {
    '/': page('Home', names),
    ...Object.fromEntries(names.map((name) => [`/${name}`, page(name)])),
  }
  routes['/a'] = page('Kettles <h2 id="lid">Lids</h2>Close the lid.', ['deep'])
  routes['/deep'] = page('Deep')
  const site = await serve(routes)
  const tenant = await stack.tenant('demo')
  const client = new NearsideClient({ ingestUrl: stack.addresses.ingest, token: tenant.token })
  async function sync() {
    const paths = [site.origin]
    await ingestPaths({ paths, client, sync: true, listing: await listWithSites(paths, {}) })
    const ids = []
    for await (const { id } of client.listDocuments()) ids.push(id.slice(site.origin.length + 1))
    return ids.sort().join()
  }
  expect(await stack.cli('ingest', site.origin, '--sync')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('7 written'),
  })
  expect((await tenant.search({ query: 'close the lid' })).body.candidates[0].url).toBe(
    `${site.origin}/a#lid`,
  )

  Object.assign(routes, {
    '/a': [503, { 'retry-after': '0' }],
    '/b': [410],
    '/': page('Home', ['a', 'b', 'd', 'e']),
  })
  expect(await sync()).toBe(',a,c,d,deep,e')
  routes['/a'] = page('Back', ['deep'])
  expect(await sync()).toBe(',a,d,deep,e')
  routes['/'] = page('Closed for maintenance')
  expect(await sync()).toBe(',a,d,deep,e')
  routes['/'] = [404]
  await expect(sync()).rejects.toThrow('answers 404')
  await site.close()
  expect(await stack.cli('ingest', site.origin, '--sync')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cannot be crawled'),
  })
  expect(await tenant.find('deep')).toContain(`${site.origin}/deep`)
})
