import { appendFileSync, writeFileSync } from 'node:fs'
import type { Browser, Page } from 'playwright-core'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { welcomeLines } from '../../cli/output/welcome.ts'
import { DEFAULT_EMBEDDER } from '../../node/models/presets.ts'
import { buildSite } from '../../ops/site/build-site.ts'
import { startPreview } from '../../ops/site/preview.ts'
import { IngestReport } from '../../ops/sync/ingest-report.ts'
import { deltaFrame, frame, type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'
import { call, startTestStack, type TestStack } from '../harness/stack.ts'
import { browserPath, launchBrowser, NO_BROWSER } from './browser.ts'

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b></p><script>document.title=2</script>'
const KETTLE = 'Descale a kettle with citric acid. The shop on the corner has closed. Rinse the kettle twice.'
const PATIENCE = { timeout: 60_000, interval: 100 }

describe.skipIf(!browserPath)(`the playground${browserPath ? '' : ` (skipped: ${NO_BROWSER})`}`, () => {
  let llm: ScriptedLlm
  let stack: TestStack
  let demo: Awaited<ReturnType<TestStack['tenant']>>
  let browser: Browser
  let page: Page
  let faults: string[]

  const textOf = (selector) =>
    expect.poll(
      () =>
        page
          .locator(selector)
          .allInnerTexts()
          .then((all) => all.join('\n')),
      PATIENCE,
    )
  const button = (name) => page.getByRole('button', { name, exact: true }).first()

  async function send(action, query) {
    await page.getByRole('searchbox').fill(query)
    await button(action).click()
  }

  /** The LLM says each piece when the test tells it to. */
  function dictate() {
    const opened = new Promise((resolve) =>
      llm.script({
        reply: (response) => resolve(response.writeHead(200, { 'content-type': 'text/event-stream' })),
      }),
    )
    return {
      say: async (content) => (await opened).write(deltaFrame({ content })),
      end: async (last = deltaFrame({}, 'stop')) => (await opened).end(last + frame('[DONE]')),
    }
  }

  beforeAll(async () => {
    llm = await startScriptedLlm()
    // Tests assert behaviour, so nothing may be degraded just because the machine is busy.
    const edge = {
      budgets: { searchMs: 60_000, answerMs: 60_000, writeWaitMs: 60_000 },
    }
    stack = await startTestStack({ llms: [{ url: llm.url }], edge, logLevel: 'silent' })
    demo = await stack.tenant('demo')
    await demo.write(
      {
        op: 'upsert',
        id: 'kettle',
        title: 'Kettles',
        url: 'https://example.com/kettle',
        text: KETTLE,
        metadata: { room: 'kitchen' },
        version: 3,
        source: 'manual',
      },
      {
        op: 'upsert',
        id: 'tax/€ 1',
        title: 'Tax',
        text: 'Invoices are kept for ten years.',
        regions: ['eu'],
      },
      {
        op: 'upsert',
        id: MARKUP,
        title: MARKUP,
        url: 'javascript:document.title=3',
        text: `Walrus ${MARKUP} ${'x'.repeat(300)}`,
      },
    )
    for (const region of ['eu', 'apac']) await demo.find('kettle', {}, region)
    browser = await launchBrowser()
    page = await browser.newPage()
    page.setDefaultTimeout(PATIENCE.timeout)
    page.on('pageerror', (error) => faults.push(error.message))
    page.on(
      'console',
      (message) => /Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    )
    page.on(
      'request',
      (request) => /^(http:\/\/127\.0\.0\.1:|data:)/.test(request.url()) || faults.push(request.url()),
    )
  })
  beforeEach(() => {
    faults = []
  })
  afterEach(() => expect(faults).toEqual([]))
  afterAll(async () => {
    await browser?.close()
    await stack?.close()
    await llm?.close()
  })

  it('is given no token by the edge, and asks for one', async () => {
    const { eu, apac } = stack.addresses.edges
    const settings = await call(`${eu}/playground/settings.json`, null)
    expect(settings.body).toEqual({
      region: 'eu',
      edges: { apac },
      ingest: stack.addresses.ingest,
      token: 'required',
    })
    const response = await page.goto(eu)
    expect(await response.text()).not.toContain('eyJ')
    const policy = response.headers()['content-security-policy']
    expect(policy).toMatch(/^default-src 'none'; script-src 'sha256-[^']+'; /)
    expect(policy).not.toMatch(/unsafe|\*/)

    await page.locator('#token').fill('nonsense')
    await page.keyboard.press('Enter')
    await send('Search', 'kettle')
    await textOf('#problem').toContain('unauthorized')
    await page.locator('#token').fill(` Bearer ${(await stack.tenant('ünused')).token} `)
    await page.keyboard.press('Enter')
    await textOf('#token-toggle').toBe('Token for ünused')
    await textOf('#passages-heading').toMatch(/no passage matches/i)
  })

  it('takes its token from the link that `nearside dev` prints, and out of the address', async () => {
    const link = welcomeLines(stack.addresses, stack.data, demo.token, 'Why?')
      .join('\n')
      .match(/http\S+#token=\S+/)[0]
    await page.goto(link)
    await textOf('#token-toggle').toBe('Token for demo')
    expect(page.url()).toBe(`${stack.addresses.edges.eu}/`)
    await page.reload()
    await textOf('#token-toggle').toBe('Token for demo')
  })

  it('streams an answer, and opens a citation at its kept sentences, by keyboard alone', async () => {
    const { say, end } = dictate()
    await page.keyboard.type('How do I descale a kettle?')
    await page.keyboard.press('Enter')
    await say('Use citric acid [1]. Then ')
    await textOf('#answer').toContain('Then')
    for (const _stop of ['Ask', 'Search', 'Options', 'Source 1']) await page.keyboard.press('Tab')
    await say('rinse it.')
    await end()
    await textOf('#generator').toBe('Written by the LLM')
    await page.keyboard.press('Enter')

    await textOf('.cited > p').toBe(KETTLE)
    const kept = await page.locator('.cited mark').allInnerTexts()
    expect(kept[0]).toContain('Descale a kettle with citric acid.')
    for (const sentence of kept) expect(JSON.stringify(llm.requests.at(-1).body)).toContain(sentence)
    expect(await page.locator('.cited a').getAttribute('href')).toBe('https://example.com/kettle')
    await textOf('#stages th').toMatch(/embed\nsearch\ncontext\naggregator\n/)
    await textOf('#stages .nested th').toContain('rerank')
    await textOf('#degraded').toBe('Nothing was degraded')
  })

  it('stops the LLM at Escape, and shows a failure half-way as one', async () => {
    const stopped = dictate()
    await send('Ask', 'What descales a kettle?')
    await stopped.say('Citric ')
    await textOf('#answer').toContain('Citric')
    await page.keyboard.press('Escape')
    await textOf('#generator').toBe('Unfinished')
    await vi.waitFor(async () => {
      await stopped.say('acid ')
      expect(llm.open()).toBe(0)
    }, PATIENCE)

    const failed = dictate()
    await send('Ask', 'How often do I rinse a kettle?')
    await failed.say('Twice ')
    await textOf('#answer').toContain('Twice')
    await failed.end(frame({ error: { message: 'The engine died.', code: 500 } }))
    await textOf('#problem').toContain('llm_failed')
    await textOf('#generator').toBe('Unfinished')
  })

  it("shows a document's and an LLM's markup as text, and fits it on a phone", async () => {
    await page.setViewportSize({ width: 320, height: 640 })
    onTestFinished(() => page.setViewportSize({ width: 1280, height: 720 }))
    llm.script({ text: `${MARKUP} [1]` })
    await send('Ask', 'walrus')
    await textOf('#answer').toContain(MARKUP)
    await button('Source 1').click()
    await textOf('.cited .place').toContain(MARKUP)
    await textOf('.cited > p').toContain(MARKUP)
    await textOf('.cited .origin').toBe('javascript:document.title=3')
    expect(await page.locator('main :is(img, b, script), .cited a').count()).toBe(0)
    expect(await page.title()).toBe('Nearside playground')
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(320)
  })

  it('asks the region that is picked, with the options given', async () => {
    await send('Search', 'invoices')
    await textOf('#passages mark').toBe('Invoices')
    await page.getByLabel('Region').selectOption('apac')
    await textOf('#facts').toContain('apac')
    await textOf('#passages').not.toContain('Invoices')
    await page.getByLabel('Region').selectOption('eu')
    await page.getByText('Options').click()
    await page.getByLabel('Filter').fill('{room')
    await button('Search').click()
    await textOf('#problem').toContain('The filter is not JSON')
    await page.getByLabel('Filter').fill('{"room": "kitchen"}')
    await button('Search').click()
    await textOf('#passages .place').toMatch(/^Kettles\s*$/)
    await page.getByLabel('Filter').fill('')
  })

  it('edits a document, keeps its other fields, and watches it arrive', async () => {
    await send('Search', 'kettle')
    await button('Edit Kettles').click()
    await page.locator('#document-text').fill('Descale a kettle with lemon juice.')
    await button('Save').click()
    await textOf('#arrivals').toMatch(/^ingest\s+applied.*\neu\s+searchable.*\napac\s+searchable/)
    await textOf('#passages').toContain('lemon juice')
    expect((await demo.send('GET', '/v1/documents/kettle')).body).toMatchObject({
      url: 'https://example.com/kettle',
      metadata: { room: 'kitchen' },
      version: 3,
      source: 'manual',
    })

    await button('Edit Tax').click()
    await expect.poll(() => page.locator('#document-id').inputValue(), PATIENCE).toBe('tax/€ 1')
    await page.locator('#document-text').fill('Invoices are kept for six years.')
    await button('Save').click()
    await textOf('#arrivals').toMatch(/eu\s+searchable.*\napac\s+not allowed in this region/)
    expect(await demo.find('invoices', {}, 'apac')).not.toContain('tax/€ 1')
  })

  it('keeps a draft whose document was changed or deleted meanwhile, and saves it only when asked again', async () => {
    const path = `/v1/documents/${encodeURIComponent('tax/€ 1')}`
    const stored = async () => (await demo.send('GET', path)).body
    await demo.send('PUT', path, {
      title: 'Tax',
      text: 'Invoices are kept for ever.',
      metadata: { by: 'other' },
    })
    await page.locator('#document-text').fill('Invoices are kept for ten years.')
    await button('Save').click()
    await textOf('#editor-problem').toContain('has changed this document')
    expect(await page.locator('#document-text').inputValue()).toContain('ten years')
    expect((await stored()).text).toContain('for ever')

    await demo.send('DELETE', path)
    await button('Save').click()
    await textOf('#editor-problem').toContain('has deleted this document')
    expect((await stored()).code).toBe('not_found')
    await button('Save').click()
    await textOf('#arrivals').toMatch(/eu\s+searchable.*\napac\s+not allowed in this region/)
    expect(await stored()).toMatchObject({
      text: expect.stringContaining('ten'),
      regions: ['eu'],
      metadata: { by: 'other' },
    })
  })

  it('does not let a new document replace another', async () => {
    await button('New document').click()
    await page.locator('#document-id').fill('kettle')
    await page.locator('#document-text').fill('Oil a bicycle chain monthly.')
    await button('Save').click()
    await textOf('#editor-problem').toContain('already a document "kettle"')
    await page.locator('#document-id').fill('bicycle')
    await button('Save').click()
    await textOf('#passages').toContain('bicycle chain')
  })

  it('says what was degraded', async () => {
    await stack.aggregators.eu.stop()
    await send('Ask', 'How do I oil a bicycle chain?')
    await textOf('#degraded').toMatch(/aggregator: .*\nrerank: /)
  })

  it('serves a public site without a token or an editor, in the dark too', async () => {
    const [notes, out] = [stack.data.path('notes.txt'), stack.data.path('site')]
    writeFileSync(notes, KETTLE)
    const site = {
      paths: [notes],
      out,
      sources: {},
      tenant: 'demo',
      isPublic: true,
      data: stack.data,
      llms: [],
    }
    await buildSite({ ...site, model: DEFAULT_EMBEDDER, chunksMax: 10 }, new IngestReport())
    appendFileSync(`${out}/wrangler.toml`, '[vars.NEARSIDE_EDGE]\nlogLevel = "error"\n')
    const { url, close } = await startPreview(out, 0)
    onTestFinished(close)
    await page.goto(url)
    await send('Ask', 'How do I descale a kettle?')
    await textOf('#generator').toContain('Extractive')
    await textOf('#answer').toContain('citric acid')
    expect(await page.locator('#token-toggle, #region, #editor-card').filter({ visible: true }).count()).toBe(
      0,
    )
    expect(await page.locator('#passages button').count()).toBe(0)

    const brightness = () =>
      page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]))
    expect(await brightness()).toBeGreaterThan(200)
    await page.emulateMedia({ colorScheme: 'dark' })
    expect(await brightness()).toBeLessThan(50)
  })
})
