// Spellings, typos, phrases and synonyms as a client sees them, on a real stack with two shards.
import { writeFileSync } from 'node:fs'
import { afterAll, describe, expect, it } from 'vitest'
import { upsert } from '../e2e/support.ts'
import { call, startTestStack } from '../harness/stack.ts'

const stack = await startTestStack({ regions: ['eu'] })
afterAll(() => stack.close())

const office = await stack.tenant('office')
await office.admin('PUT', { shards: 2 })
const { writeToken } = await office.write(
  upsert('sales', 'The sales budget is large, and it is spent on travel.'),
  upsert('it', 'The IT budget pays for laptops and licences.'),
  upsert('hr', 'The HR budget pays for training.'),
  upsert('camel', 'Call refreshAccessToken before the session ends.'),
  upsert('memory', 'Each laptop has 16GB of memory.'),
  upsert('price', 'The van cost 12,500 euros.'),
  upsert('node', 'Install Node.js from the installer.'),
  upsert('wifi', 'The Wi-Fi password is on the fridge.'),
  upsert('hospital', 'أقرب مستشفى يقع في وسط المدينة'),
  upsert('leave', 'Der Urlaubsantrag wird von der Personalabteilung in einer Woche geprüft.'),
  upsert('routing', 'A request is matched by its method and its path.', { title: 'Routing' }),
  upsert('routers', 'Routing tables, routing speed and routing tricks.', { title: 'Benchmarks' }),
  upsert('cookie', 'Read and set them in a handler.', { title: 'Cookie' }),
  upsert('cors', 'Allow pages of other origins.', { title: 'CORS' }),
  upsert('phrase', 'A long note about many things, among them a green door, a shed, a gate and a wall.'),
  upsert('words', 'The door is green. Green is the door.'),
  upsert('secret', 'Project zanzibar starts in May.', { metadata: { team: 'board' } }),
)

const reply = async (query, request = {}) => (await office.search({ query, ...request })).body

describe.each(['keyword', 'hybrid'])('%s search', (mode) => {
  it.each([
    ['IT budget', 'it'],
    ['access token', 'camel'],
    ['16 GB', 'memory'],
    ['12500', 'price'],
    ['nodejs', 'node'],
    ['wifi', 'wifi'],
    ['مستشفي', 'hospital'],
    ['Urlaub', 'leave'],
    ['Antrag', 'leave'],
    ['routing', 'routing'],
    ['cokie', 'cookie'],
    ['"green door"', 'phrase'],
  ])('finds %s', async (query, wanted) => {
    expect((await office.find(query, { mode }))[0]).toBe(wanted)
  })

  it('finds a page by the start of its title', async () => {
    expect((await office.find('rout', { mode, prefix: true }))[0]).toBe('routing')
  })
})

describe('a typo', () => {
  it('is corrected, and the reply says so', async () => {
    expect((await reply('Traning budegt')).correctedQuery).toBe('Training budget')
    expect((await office.answer({ query: 'Where is the pasword?' })).body.correctedQuery).toBe(
      'Where is the password?',
    )
  })

  it.each([
    ['cookie', {}],
    ['cokie', { typos: false }],
    ['"cokie"', {}],
    ['12501', {}],
    ['refreshAccesToken', {}],
    ['set_cokie', {}],
    ['cooki', { prefix: true }],
  ])('is not seen in %s with %j', async (query, request) => {
    expect(await reply(query, request)).not.toHaveProperty('correctedQuery')
  })

  it("reveals no word that the token's filter hides", async () => {
    const token = await stack.token('office', ['query'], { filter: { team: { $ne: 'board' } } })
    const request = { query: 'zanzibra', writeToken, budgetMs: 60_000 }
    expect((await reply('zanzibra')).correctedQuery).toBe('zanzibar')
    const { body } = await call(`${stack.addresses.edges.eu}/v1/search`, token, request)
    expect(JSON.stringify(body)).not.toContain('zanzibar')
  })
})

describe("a tenant's synonyms", () => {
  const set = async (name, text) => {
    writeFileSync(stack.data.path(name), text)
    return stack.cli('tenant', 'set', 'office', '--synonyms', stack.data.path(name))
  }
  const found = (query) => office.find(query, { mode: 'keyword' })

  it.each([
    ['list.txt', '\ufeff# Ours\r\nvan, delivery vehicle\r\nfridge; icebox\r\n'],
    ['list.json', '[["van","delivery vehicle"],["fridge","icebox"]]'],
  ])('are read from %s, and cleared', async (name, text) => {
    expect(await set(name, text)).toMatchObject({ code: 0 })
    await expect.poll(() => found('iceboxes'), { timeout: 30_000 }).toEqual(['wifi'])
    expect(await found('delivery vehicle')).toEqual(['price'])
    expect(await found('vehicle')).toEqual([])

    await stack.cli('tenant', 'set', 'office', '--no-synonyms')
    await expect.poll(() => found('iceboxes'), { timeout: 30_000 }).toEqual([])
  })

  it('are refused if they go one way only', async () => {
    expect(await set('rules.txt', 'icebox => fridge')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('One-way'),
    })
  })
})

it('names the command for a tenant whose documents the model cannot read', async () => {
  const library = await stack.tenant('library')
  await library.write(upsert('a', 'Чайник нужно очищать от накипи каждый месяц.'))
  expect((await stack.cli('status')).stdout).toContain('nearside tenant set library --multilingual')
  expect((await stack.cli('status')).stdout).not.toContain('office --multilingual')
})
