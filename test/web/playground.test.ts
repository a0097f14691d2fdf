import { execSync } from 'node:child_process'
import { appendFileSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import type { Browser, Page } from 'playwright-core'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest'
import { welcomeLines } from '../../cli/output/welcome.ts'
import { DEFAULT_EMBEDDER } from '../../node/models/presets.ts'
import { EXAMPLES, seed } from '../../ops/dev/seed.ts'
import { buildSite } from '../../ops/site/build-site.ts'
import { startPreview } from '../../ops/site/preview.ts'
import { IngestReport } from '../../ops/sync/ingest-report.ts'
import { linesFrom, pdfOf } from '../harness/binary-files.ts'
import { accessibilityFaults, browserPath, dictate, launchBrowser, NO_BROWSER } from '../harness/browser.ts'
import { frame, type ScriptedLlm, startScriptedLlm } from '../harness/scripted-llm.ts'
import { CLI, call, startTestStack, type TestStack } from '../harness/stack.ts'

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
      tokenHelp: expect.stringContaining(stack.data.root),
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
    const { say, end } = dictate(llm)
    await page.keyboard.type('How do I descale a kettle?')
    await page.keyboard.press('Enter')
    await say('Use citric acid [1]. Then ')
    await textOf('#answer').toContain('Then')
    for (const _stop of ['Ask', 'Search', 'Options', 'New conversation', 'Source 1'])
      await page.keyboard.press('Tab')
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
    const stopped = dictate(llm)
    await send('Ask', 'What descales a kettle?')
    await stopped.say('Citric ')
    await textOf('#answer').toContain('Citric')
    await page.keyboard.press('Escape')
    await textOf('#generator').toBe('Unfinished')
    await vi.waitFor(async () => {
      await stopped.say('acid ')
      expect(llm.open()).toBe(0)
    }, PATIENCE)

    const failed = dictate(llm)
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
    await button('New conversation').click()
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
    await page.locator('#region').selectOption('apac')
    await textOf('#facts').toContain('apac')
    await textOf('#passages').not.toContain('Invoices')
    await page.locator('#region').selectOption('eu')
    await page.getByText('Options').click()
    await page.locator('#filter').fill('{room')
    await button('Search').click()
    await textOf('#problem').toContain('The filter must be a JSON object')
    await page.locator('#filter').fill('{"room": "kitchen"}')
    await button('Search').click()
    await textOf('#passages .place').toMatch(/^Kettles\s*$/)
    await page.locator('#filter').fill('')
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
    await page.locator('#document-metadata').fill('{"room": "office"}')
    await button('Save').click()
    await textOf('#editor-problem').toMatch(/has changed this document.*their change to: text\./)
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
      metadata: { by: 'other', room: 'office' },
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

  it('sets a filter by a click on a value, shows it, and reruns on a change of mode', async () => {
    await page.getByText('Options').click()
    await send('Search', 'kettle invoices')
    await button('room: kitchen').click()
    await textOf('#filters').toBe('room: kitchen')
    await textOf('#passages .place').toMatch(/^Kettles\s*$/)
    await button('Remove the filter room: kitchen').click()
    await textOf('#passages').toContain('Invoices')

    await page.getByText('Options').click()
    const [rerun] = await Promise.all([
      page.waitForRequest(/search$/),
      page.getByLabel('Mode').selectOption('keyword'),
    ])
    expect(rerun.postDataJSON().mode).toBe('keyword')
    await page.getByLabel('Mode').selectOption('hybrid')
    await page.getByRole('searchbox').fill('invoices')
    await page.keyboard.press('Enter')
    await textOf('#passages mark').toBe('Invoices')
    expect(await page.locator('#answer-card').isVisible()).toBe(false)
  })

  it("gives a remedy for room=kitchen, and never another query's results", async () => {
    await page.locator('#filter').fill('room=kitchen')
    await send('Search', 'walrus')
    await page.locator('#region').selectOption('apac')
    await textOf('#problem').toContain('{"room": "kitchen"}')
    expect(await page.locator('.passage').count()).toBe(0)
    await page.locator('#region').selectOption('eu')
    await button('Remove the filter room=kitchen').click()
    await textOf('#passages mark').toMatch(/^Walrus/)
  })

  it('says how long to wait after a 429', async () => {
    const json = { code: 'rate_limited', detail: 'Slow down.' }
    await page.route(
      '**/v1/search',
      (route) => route.fulfill({ status: 429, headers: { 'retry-after': '7' }, json }),
      { times: 1 },
    )
    await button('Search').click()
    await textOf('#problem').toContain('Try again in 7 s')
  })

  it('lists documents, edits metadata and regions, uploads and deletes', async () => {
    page.on('dialog', (dialog) => dialog.accept())
    await page.locator('#documents').getByText('bicycle').click()
    await page.getByLabel('Metadata').fill('{"acl": ["ann"]}')
    await page.getByLabel('Kept in').fill('apac')
    await button('Save').click()
    await textOf('#arrivals').toMatch(/eu\s+not allowed.*\napac\s+searchable/)
    expect((await demo.send('GET', '/v1/documents/bicycle')).body.metadata).toEqual({ acl: ['ann'] })

    await button('Upload').click()
    const buffer = pdfOf([linesFrom(700, ['Oil the chain of a bicycle.'])])
    await page
      .locator('#document-file')
      .setInputFiles({ name: 'chain.pdf', mimeType: 'application/pdf', buffer })
    await button('Save').click()
    await textOf('#arrivals').toMatch(/1 stored.*\neu\s+searchable/)
    await page.locator('#documents').getByText('chain.pdf').click()
    expect(await accessibilityFaults(page)).toEqual([])
    await button('Delete').click()
    await textOf('#arrivals').toMatch(/eu\s+gone/)
    await textOf('#documents').not.toContain('chain.pdf')
  })

  it('keeps a draft through a wrong token, a reload and a save that hangs, and suggests a command that works', async () => {
    async function useToken(token) {
      if (await page.locator('#token').isHidden()) await page.locator('#token-toggle').click()
      await page.locator('#token').fill(token)
      await page.keyboard.press('Enter')
    }
    await page.locator('#documents').getByText('Kettles').click()
    await expect.poll(() => page.locator('#document-id').inputValue(), PATIENCE).toBe('kettle')
    await page.locator('#document-text').fill('Descale a kettle with vinegar.')
    await useToken('wrong')
    await button('Save').click()
    await textOf('#editor-problem').toContain('unauthorized')
    const command = await page.locator('#token-command').innerText()
    await useToken(
      execSync(command.replace('npx nearside', `node ${CLI}`), { cwd: tmpdir(), encoding: 'utf8' }),
    )
    await page.reload()
    await page.route('**/v1/documents/kettle', () => {}, { times: 1 })
    await button('Save').click()
    await button('Cancel').click()
    await textOf('#editor-problem').toContain('Cancelled')
    await button('Save').click()
    await textOf('#arrivals').toMatch(/eu\s+searchable/)
    expect((await demo.send('GET', '/v1/documents/kettle')).body).toMatchObject({
      text: 'Descale a kettle with vinegar.',
      source: 'manual',
    })
  })

  it("over the examples: holds a conversation, draws a table, and says that a document's file wins", async () => {
    const { token } = await stack.tenant('examples')
    await seed(stack.addresses, token, EXAMPLES)
    await page.goto(`${stack.addresses.edges.eu}/#token=${token}`)
    async function ask(question) {
      llm.script({ fault: 'reset' })
      const [request] = await Promise.all([page.waitForRequest(/answer$/), send('Ask', question)])
      await textOf('#generator').toContain('Extractive')
      return request.postDataJSON().history
    }
    await ask('Why does my washing machine smell musty?')
    expect(await ask('How often should I do that?')).toHaveLength(2)
    await textOf('#earlier').toContain('musty')
    await textOf('#answer').toContain('Once a month')
    await button('New conversation').click()
    expect(await ask('How often should I descale a kettle?')).toEqual([])
    await textOf('#answer table th').toBe('Water\nDescale every')
    expect(await page.locator('#answer .number').count()).toBeGreaterThan(0)
    expect(await accessibilityFaults(page)).toEqual([])

    await page.locator('#documents').getByText('Kettles').click()
    await textOf('#from-file:visible').toContain('the file wins')
  })

  it('says what was degraded', async () => {
    await stack.aggregators.eu.stop()
    await send('Ask', 'How do I season a pan?')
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
    expect(await button('Edit notes').count()).toBe(0)

    const brightness = () =>
      page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]))
    expect(await brightness()).toBeGreaterThan(200)
    await page.emulateMedia({ colorScheme: 'dark' })
    expect(await brightness()).toBeLessThan(50)
  })
})
