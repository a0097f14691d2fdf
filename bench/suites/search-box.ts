// The search box beside Pagefind, in Chromium, on a VitePress build of the Vite collection:
//   npx pagefind --site DIST && NEARSIDE_PAGEFIND=DIST/pagefind npm run bench -- search-box
import { once } from 'node:events'
import { readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import type { Browser, Page } from 'playwright-core'
import { startPreview } from '../../ops/site/preview.ts'
import { launchBrowser } from '../../test/harness/browser.ts'
import { runCli, temporaryFolder } from '../../test/harness/stack.ts'
import type { BenchOptions } from '../main.ts'

/** About 80 words a minute, and a look at the results between searches. */
const KEY_MS = 150
const PAUSE_MS = 2000

interface Question {
  kind: string
  query: string
  pages: string[]
  history?: { role: string; content: string }[]
}

interface Box {
  name: string
  /** The field, and the link of the first result. */
  field: string
  first: string
  html: string
  bytes: number
}

/**
 * Runs in the page. Each key is timed until the frame after the results of its text, or of a later one, are in the
 * document. `window.shownFor(text)` is how each box reports that.
 */
const STOPWATCH = `
  window.keys = []
  window.latencies = []
  addEventListener('input', (event) => keys.push([event.composedPath()[0].value, event.timeStamp]), true)
  window.shownFor = (text) => {
    const done = keys.splice(0, keys.findLastIndex(([typed]) => typed === text) + 1)
    requestAnimationFrame(() => {
      const channel = new MessageChannel()
      channel.port1.onmessage = () => latencies.push(...done.filter(([typed]) => typed).map(([, atMs]) => performance.now() - atMs))
      channel.port2.postMessage(0)
    })
  }`

/** The box draws a reply in the task that parses it, and one that it remembers in the key's own. */
const NEARSIDE_HOOK = `
  let cause
  addEventListener('input', (event) => (cause = event.composedPath()[0].value), true)
  const plainFetch = fetch
  window.fetch = async (url, init) => {
    const response = await plainFetch(url, init)
    const json = response.json.bind(response)
    response.json = () => json().finally(() => (cause = JSON.parse(init.body).query))
    return response
  }
  const drawn = (changes) => changes.some(({ target }) => target.id === 'list') && shownFor(cause)
  addEventListener('load', () =>
    new MutationObserver(drawn).observe(document.querySelector('nearside-search').shadowRoot, { childList: true, subtree: true }))`

/** Pagefind's own interface waits 300 ms after each key. This draws its first five results with no wait. */
const PAGEFIND_BOX = `<input><ol></ol><script type="module">
  const pagefind = await import(location.origin + '/pagefind/pagefind.js')
  const [input, list] = document.querySelectorAll('input, ol')
  input.onfocus = () => pagefind.init()
  input.oninput = async () => {
    const text = input.value
    const found = await Promise.all((await pagefind.search(text)).results.slice(0, 5).map((result) => result.data()))
    if (input.value !== text) return
    list.innerHTML = found.map(({ url, meta, excerpt }) => \`<li><a href="\${url}">\${meta.title}</a><p>\${excerpt}\`).join('')
    shownFor(text)
  }</script>`

async function openBox(browser: Browser, box: Box, url: string): Promise<Page> {
  const page = await browser.newPage()
  const devtools = await page.context().newCDPSession(page)
  await devtools.send('Network.enable')
  devtools.on('Network.loadingFinished', ({ encodedDataLength, requestId }) => {
    if (requestId.includes('.') && box.name === 'Nearside') box.bytes += encodedDataLength
  })
  await page.goto(url, { waitUntil: 'networkidle' })
  if (box.name === 'Nearside') await page.keyboard.press('/')
  await page.locator(box.field).focus()
  // Pagefind loads its engine on focus.
  await page.waitForTimeout(PAUSE_MS)
  return page
}

const quantile = (values: number[], share: number): string =>
  values.toSorted((a, b) => a - b)[Math.floor(share * values.length)].toFixed(0)

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const bundle = process.env.NEARSIDE_PAGEFIND
  if (bundle === undefined)
    throw new Error('Set NEARSIDE_PAGEFIND, as the top of bench/suites/search-box.ts shows.')
  const collection = join(collections, 'docs-questions/vite')
  const questions: Question[] = readFileSync(join(collection, 'questions.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
  const out = temporaryFolder()
  await runCli(['build', join(collection, 'files'), '--site', 'vitepress', '--public', '--out', out])
  const site = await startPreview(out, 0)
  const tag = `<script type="module" src="${site.url}/widget.js"></script><nearside-search></nearside-search>`
  const boxes: Box[] = [
    {
      name: 'Nearside',
      field: '[role=combobox]',
      first: 'a[role=option]',
      html: `<script>${NEARSIDE_HOOK}</script>${tag}`,
      bytes: 0,
    },
    { name: 'Pagefind', field: 'input', first: 'li a', html: PAGEFIND_BOX, bytes: 0 },
  ]
  const server = createServer(({ url = '' }, response) => {
    const box = boxes.find(({ name }) => url === `/${name}`)
    if (box)
      return response
        .writeHead(200, { 'content-type': 'text/html; charset=utf-8' })
        .end(`<!doctype html><script>${STOPWATCH}</script>${box.html}`)
    if (!url.startsWith('/pagefind/')) return response.writeHead(404).end()
    // Its index is compressed already. It fetches from a worker, so its bytes are counted here, without headers.
    const bytes = readFileSync(join(bundle, url.slice('/pagefind/'.length).split('?')[0]))
    const isScript = /\.js\b/.test(url)
    const body = isScript ? gzipSync(bytes) : bytes
    boxes[1].bytes += body.length
    return response
      .writeHead(200, isScript ? { 'content-type': 'text/javascript', 'content-encoding': 'gzip' } : {})
      .end(body)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const browser = await launchBrowser()
  const pages: Page[] = []
  for (const box of boxes)
    pages.push(
      await openBox(browser, box, `http://127.0.0.1:${(server.address() as AddressInfo).port}/${box.name}`),
    )
  const settle = (page: Page): Promise<unknown> => page.waitForFunction('keys.every(([typed]) => !typed)')
  const kib = (): string[] => boxes.map(({ bytes }) => (bytes / 1024).toFixed(0))
  const rows = [['KiB before the first key', ...kib()]]

  const typed = questions
    .filter(({ kind }) => kind === 'lookup' || kind === 'typo')
    .slice(0, quick ? 2 : undefined)
  for (const [count, { query }] of typed.entries()) {
    for (const [at, page] of pages.entries()) {
      await page.locator(boxes[at].field).selectText()
      await page.waitForTimeout(PAUSE_MS)
      await page.keyboard.type(query, { delay: KEY_MS })
      await settle(page)
    }
    if (count === 0) rows.push([`KiB after one search (${query.length} keys)`, ...kib()])
  }
  const latencies = await Promise.all(pages.map((page) => page.evaluate<number[]>('latencies')))
  rows.push([`KiB after ${typed.length} searches (${latencies[0].length} keys)`, ...kib()])
  for (const share of [0.5, 0.95])
    rows.push([
      `Key to painted results, p${100 * share}, ms`,
      ...latencies.map((each) => quantile(each, share)),
    ])

  const labelled = questions.filter(({ pages: right }) => right.length > 0)
  for (const kind of new Set(labelled.map((question) => question.kind))) {
    const own = labelled.filter((question) => question.kind === kind)
    const counts = [0, 0]
    for (const { query: last, history = [], pages: right } of own) {
      // Neither field has a history, so a follow-up is typed after the question that it follows.
      const query = [
        ...history.filter(({ role }) => role === 'user').map(({ content }) => content),
        last,
      ].join(' ')
      for (const [at, page] of pages.entries()) {
        await page.locator(boxes[at].field).fill(query)
        await settle(page)
        const [href = ''] = await page
          .locator(boxes[at].first)
          .evaluateAll((links) => links.map((link) => (link as HTMLAnchorElement).pathname))
        counts[at] += Number(
          right.includes(
            href
              .slice(1)
              .replace(/\/$/, '/index.html')
              .replace(/\.html$/, '.md'),
          ),
        )
      }
    }
    rows.push([`Right page first: ${kind}, of ${own.length}`, ...counts.map(String)])
  }
  console.log(
    ['| | Nearside | Pagefind |', '|---|--:|--:|', ...rows.map((row) => `| ${row.join(' | ')} |`)].join('\n'),
  )
  server.close()
  await Promise.all([browser.close(), site.close()])
  rmSync(out, { recursive: true })
}
