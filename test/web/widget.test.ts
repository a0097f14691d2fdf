import { once } from 'node:events'
import { appendFileSync, readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import type { Browser, Page } from 'playwright-core'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest'
import { packagePath } from '../../node/system/package-path.ts'
import { type Preview, startPreview } from '../../ops/site/preview.ts'
import { writeFiles } from '../files/folders.ts'
import { accessibilityFaults, browserPath, dictate, launchBrowser, NO_BROWSER } from '../harness/browser.ts'
import { type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'
import { runCli, temporaryFolder } from '../harness/stack.ts'

const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>'
const PATIENCE = { timeout: 60_000, interval: 50 }
const FILES = {
  'docs/kettle.md':
    '---\ntags: [kitchen]\n---\n# Kettles\n\nA kettle boils water.\n\n## Descaling\n\nDescale a kettle with citric acid every month.',
  'docs/tub.md': '---\ntags: [bathroom]\n---\n# Bathtubs\n\nDescale a bathtub with vinegar.',
  'docs/odd.jsonl': JSON.stringify({
    id: 'odd',
    title: MARKUP,
    url: 'javascript:alert(1)',
    text: `Walrus ${MARKUP}`,
    tags: [MARKUP],
  }),
}

it('is at most 15 KB, and does nothing where there is no page', async () => {
  expect(gzipSync(readFileSync(packagePath('dist/web/widget/widget.js'))).length).toBeLessThan(15_000)
  expect((await import('nearside/widget')).NearsideSearch.name).not.toBe('')
})

describe.skipIf(!browserPath)(`the search box${browserPath ? '' : ` (skipped: ${NO_BROWSER})`}`, () => {
  const folder = temporaryFolder()
  let llm: ScriptedLlm
  let site: Preview
  let browser: Browser
  let page: Page
  let faults: string[]
  let origin: string
  let built: string

  // Another origin, with the strictest policy that still lets the box's script and requests through.
  const pages = createServer(({ url }, response) => {
    const attributes = new URL(url, origin).searchParams.get('with') ?? ''
    const policy = `default-src 'none'; script-src ${site.url}; connect-src ${site.url}; require-trusted-types-for 'script'`
    response.writeHead(200, { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': policy })
    response.end(`<!doctype html><html lang="en"><title>Docs</title><meta name="viewport" content="width=device-width">
      <main><h1>Docs</h1><input aria-label="Name"><script type="module" src="${site.url}/widget.js"></script><nearside-search ${attributes}></nearside-search></main>`)
  })

  const textOf = (selector) =>
    expect.poll(async () => (await page.locator(selector).allInnerTexts()).join('\n'), PATIENCE)
  const button = (name) => page.getByRole('button', { name, exact: true }).last()
  const field = () => page.getByRole('combobox')

  async function open(attributes = '') {
    await page.goto(`${origin}/?${new URLSearchParams({ with: attributes })}`)
    await page.locator('#opener').click()
  }

  async function ask(question) {
    await field().fill(question)
    await page.keyboard.press('Control+Enter')
  }

  beforeAll(async () => {
    llm = await startScriptedLlm()
    writeFiles(folder, FILES)
    built = (
      await runCli(
        [
          'build',
          'docs',
          '--out',
          'site',
          '--public',
          '--site',
          'mkdocs',
          '--llm-url',
          llm.url,
          '--llm-model',
          'm',
        ],
        { cwd: folder },
      )
    ).stdout
    // Nothing may be degraded just because the machine is busy. The limit on searches is the default one.
    appendFileSync(
      join(folder, 'site/wrangler.toml'),
      '[vars.NEARSIDE_EDGE]\nlogLevel = "error"\nbudgets = { searchMs = 60000 }\npublic = { answersPerMinute = 200 }\n',
    )
    site = await startPreview(join(folder, 'site'), 0)
    await once(pages.listen(0, '127.0.0.1'), 'listening')
    origin = `http://127.0.0.1:${pages.address().port}`
    browser = await launchBrowser()
  })
  beforeEach(async () => {
    faults = []
    page = await browser.newPage({ permissions: ['clipboard-read', 'clipboard-write'] })
    page.setDefaultTimeout(PATIENCE.timeout)
    page.on('pageerror', (error) => faults.push(error.message))
    page.on(
      'console',
      (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    )
  })
  afterEach(async () => {
    await page.close()
    expect(faults).toEqual([])
  })
  afterAll(async () => {
    pages.close()
    await Promise.all([browser?.close(), site?.close(), llm?.close()])
    rmSync(folder, { recursive: true })
  })

  it('is what `build` tells one to paste, and may be cached', async () => {
    expect(built).toMatch(
      /<script type="module" src="\S+\/widget.js"><\/script>\s+<nearside-search><\/nearside-search>/,
    )
    const etag = (await fetch(`${site.url}/widget.js`)).headers.get('etag')
    expect((await fetch(`${site.url}/widget.js`, { headers: { 'if-none-match': etag } })).status).toBe(304)
  })

  it('opens by key, corrects a slip, lands on the section, and remembers the search', async () => {
    await page.goto(origin)
    await page.getByLabel('Name').press('/')
    expect(await field().count()).toBe(0)
    await page.keyboard.press('Control+k')
    await page.keyboard.type('citirc ')
    await textOf('.message').toContain('citric')
    await textOf('[aria-selected=true] mark').toBe('citric')
    expect(await accessibilityFaults(page)).toEqual([])
    for (const key of ['ArrowUp', 'ArrowDown', 'Enter']) await page.keyboard.press(key)
    await page.waitForURL(`${origin}/kettle/#descaling`)

    await page.keyboard.press('/')
    await page.getByRole('option', { name: 'citirc' }).click()
    await textOf('[aria-selected=true] .place').toBe('Descaling')
    await field().fill('zzxqj')
    await textOf('.message').toContain('Nothing was found')
    await page.keyboard.press('Escape')
    expect(await page.getByRole('dialog').count()).toBe(0)
  })

  it('lets no slow reply replace a newer one, and Enter waits for the newest', async () => {
    await open()
    const held = []
    await page.route('**/v1/search', (route) => held.push(route))
    await field().fill('bathtub')
    await field().fill('kettle boils')
    await vi.waitFor(() => expect(held).toHaveLength(2))
    await held[1].continue()
    await textOf('.group').toMatch(/^Kettles/)
    await Promise.all([page.waitForEvent('requestfinished'), held[0].continue()])
    await page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 100)))
    await textOf('.group').toMatch(/^Kettles/)

    await field().fill('bathtub vinegar')
    await page.keyboard.press('Enter')
    await vi.waitFor(() => held[2].continue())
    await page.waitForURL(/\/tub\//)
  })

  it('keeps what the arrows chose when a slow reply arrives', async () => {
    await open()
    await field().fill('kettle')
    await textOf('.group').toMatch(/^Kettles/)
    const held = []
    await page.route('**/v1/search', (route) => held.push(route))
    const chosen = page.locator('[aria-selected=true]')
    for (const [query, keys, option] of [
      ['kettles', ['ArrowDown'], '.place'],
      ['kettle ', ['ArrowUp', 'ArrowUp'], 'b'],
    ]) {
      await field().fill(query)
      for (const key of keys) await page.keyboard.press(key)
      const before = await chosen.locator(option).textContent()
      await page.locator('.late').waitFor()
      await vi.waitFor(() => held.pop().continue())
      await page.locator('.late').waitFor({ state: 'detached' })
      expect(await chosen.locator(option).allTextContents()).toEqual([before])
    }
  })

  it('leaves Enter to an input method that is composing', async () => {
    await open()
    await field().fill('kettle')
    await textOf('.group').toContain('Kettles')
    await (await page.context().newCDPSession(page)).send('Input.imeSetComposition', {
      text: 'に',
      selectionStart: 1,
      selectionEnd: 1,
    })
    await field().dispatchEvent('keydown', { key: 'Enter', isComposing: true, ctrlKey: true })
    await page.keyboard.insertText('日')
    expect(await field().inputValue()).toBe('kettle日')
    expect(await page.locator('.asking').count()).toBe(0)
  })

  it('says plainly when it is offline or limited, and goes on by itself', async () => {
    await open()
    await page.route('**/v1/search', (route) => route.abort(), { times: 1 })
    await field().fill('kettle')
    await textOf('.message').toContain('Check your connection')
    const headers = {
      'retry-after': '2',
      'access-control-allow-origin': '*',
      'access-control-expose-headers': '*',
    }
    await page.route(
      '**/v1/search',
      (route) => route.fulfill({ status: 429, headers, json: { code: 'rate_limited', detail: 'x' } }),
      { times: 1 },
    )
    await page.keyboard.press('Enter')
    await textOf('.message').toContain('Try again in 2 s')
    await textOf('.group').toContain('Kettles')
  })

  it('takes facets, strings, a theme and a token, on a phone, right to left', async () => {
    await page.setViewportSize({ width: 320, height: 600 })
    await open('facets="tags" dir="rtl" theme="dark" text-close="إغلاق" ask="false"')
    await page.locator('nearside-search').evaluate((box) => {
      box.token = async () => 'a.b.c'
      box.style.setProperty('--nearside-background', 'rgb(1, 2, 3)')
    })
    const [request] = await Promise.all([page.waitForRequest(/search$/), field().fill('descale')])
    expect(request.headers().authorization).toBe('Bearer a.b.c')
    await button('bathroom 1').click()
    await textOf('.group').toBe('Bathtubs')
    expect((await button('إغلاق').boundingBox()).x).toBeLessThan(40)
    const look = await page
      .getByRole('dialog')
      .evaluate((dialog) => [getComputedStyle(dialog).backgroundColor, dialog.scrollWidth])
    expect([...look, await page.locator('.ask').count()]).toEqual(['rgb(1, 2, 3)', 320, 0])
    expect(await accessibilityFaults(page)).toEqual([])
  })

  it('offers only facets that have results', async () => {
    await open('facets="tags"')
    await field().fill('walrus')
    await textOf('.facets button').toBe(`${MARKUP} 1`)
  })

  it('leaves the keys to a box that shows, follows a change of language, and names a bad filter', async () => {
    await page.goto(origin)
    await page.locator('#opener').waitFor()
    await page.locator('nearside-search').evaluate((box) => {
      box.after(document.createElement('nearside-search'))
      box.hidden = true
      box.nextSibling.setAttribute('text-button', 'Suchen')
      box.nextSibling.setAttribute('filter', 'lang=de')
    })
    await page.keyboard.press('Control+k')
    const [warning] = await Promise.all([
      page.waitForEvent('console', (message) => message.type() === 'warning'),
      page.getByRole('dialog', { name: 'Suchen' }).getByRole('combobox').fill('tea'),
    ])
    expect(warning.text()).toContain('"filter" must be JSON')
    await textOf('.message').toContain('Something went wrong.')
  })

  it('streams an answer with lists, tables and code, takes a follow-up and a rating, and can be stopped', async () => {
    await open()
    const { say, end } = dictate(llm)
    await ask('How do I descale a kettle with citric acid?')
    await say('1. Use **acid** [1].\n2. Rinse ')
    await textOf('.markdown li').toContain('Rinse')
    await say(
      'it.\n\n| Water | Months |\n|-|-|\n| It&#x27;s hard &amp; &#128167; | 1 |\n| Caf&eacute; &notes; | &frac12; |\n\n```sh\nboil --twice\n```',
    )
    await end()
    await textOf('.sources').toContain('Kettles › Descaling')
    await textOf('.markdown :is(strong, td)').toBe("acid\nIt's hard & 💧\n1\nCafé &notes;\n½")
    await page.locator('.code .copy').click()
    expect(await page.evaluate(() => navigator.clipboard.readText())).toBe('boil --twice')
    const [opened] = await Promise.all([
      page.waitForEvent('popup'),
      page.getByRole('link', { name: 'Source 1' }).click(),
    ])
    expect(opened.url()).toBe(`${origin}/kettle/#descaling`)
    const [rating] = await Promise.all([page.waitForRequest(/feedback$/), button('Not helpful').click()])
    expect(rating.postDataJSON()).toEqual({ requestId: expect.stringMatching(/^\w{16}$/), rating: 'down' })
    await textOf('.reply').toBe('Thank you.')
    expect(await accessibilityFaults(page)).toEqual([])

    const second = dictate(llm)
    await page.getByLabel('Ask a follow-up').click()
    await page.keyboard.type('How often?')
    await page.keyboard.press('Enter')
    await second.say('Every ')
    await textOf('.exchange:last-child .markdown').toContain('Every')
    expect(JSON.stringify(llm.requests.at(-1).body)).toContain('Rinse it')
    await button('Stop').click()
    await textOf('.exchange:last-child .note').toContain('Stopped')
    await vi.waitFor(async () => {
      await second.say('month ')
      expect(llm.open()).toBe(0)
    }, PATIENCE)

    await button('Close').click()
    await page.keyboard.press('Control+k')
    await textOf('.exchange:visible h3').toMatch(/citric acid\?\nHow often/)
  })

  it('shows markup in a title, a passage, a facet or an answer as text', async () => {
    await open('facets="tags"')
    await field().fill('walrus')
    for (const part of ['.group', '.snippet', '.facets']) await textOf(part).toContain(MARKUP)
    llm.script({
      text: `${MARKUP} ![a](https://x.example/a.png) [b](javascript:alert(1)) [c](https://x.example/c) [1]\n\n<script>\nalert(1)\n</script>`,
    })
    await ask('walrus')
    await textOf('.sources').toContain(MARKUP)
    await textOf('.markdown').toContain(`${MARKUP} a b c`)
    await button('Source 1').click()
    await textOf('.sources p').toContain(MARKUP)
    expect(await page.locator('dialog :is(img, script), dialog b:not(.ask > b)').count()).toBe(0)
    expect(await page.locator('dialog [href]').evaluateAll((links) => links.map(({ href }) => href))).toEqual(
      ['https://x.example/c'],
    )
  })

  it("keeps fast typing within a public site's limit", async () => {
    await open()
    await page.route('**/v1/search', (route) => route.abort())
    await page.clock.install()
    let sent = 0
    page.on('request', (request) => (sent += Number(request.url().endsWith('/search'))))
    await page.clock.pauseAt(Date.now() + 60_000)
    // A minute at ten keys a second.
    await field().evaluate((input) =>
      setInterval(() => {
        input.value += 'a'
        input.dispatchEvent(new Event('input'))
      }, 100),
    )
    await page.clock.runFor(60_000)
    await expect.poll(() => sent, PATIENCE).toBeGreaterThan(200)
    expect(sent).toBeLessThan(300)
  })
})
