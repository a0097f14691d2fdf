import { expect, test } from 'vitest'
import { estimateTokens } from '../../shared/answer/prompt/token-estimate.ts'
import { answerer, collect, task } from './answering.ts'

const ask = (query: string, texts: string[], fields = {}, settings = {}) =>
  collect(
    answerer([], settings).answer(
      task({ query, passages: texts.map((text) => ({ text, score: 1 })), ...fields }),
    ),
  )

test.each([
  [['Shop 1 closes at four. Shop 2 closes at five.']],
  [['Shop 2 closes at five.', 'Shop 1 closes at four.']],
])('a parallel fact is not quoted from %j', async (texts) => {
  expect((await ask('When does shop 1 close?', texts)).text).toBe('Shop 1 closes at four. [1]')
  expect((await ask('When does shop 2 close?', texts)).text).toBe('Shop 2 closes at five. [1]')
})

test('two sources that answer equally well are both quoted, each under its own number', async () => {
  expect((await ask('What do otters eat?', ['Otters eat crabs.', 'Otters eat eels.'])).text).toBe(
    'Otters eat crabs. [1]\n\nOtters eat eels. [2]',
  )
})

test('code is quoted whole and unchanged, with its citation outside the fence', async () => {
  const text = 'To pick a leaf, run:\n\n```js\nconst leaf = leaves[7]\n```'
  expect((await ask('How do I pick a leaf?', [text])).text).toBe(`${text}\n\n[1]`)
})

test("a document's own footnote marks do not become citations", async () => {
  expect((await ask('What do otters eat?', ['Otters eat crabs.[12]'])).text).toBe('Otters eat crabs. [1]')
})

test('maxTokens cuts the quotation and keeps its citation', async () => {
  const { text, last } = await ask('otters', [`Otters eat ${'crabs and '.repeat(30)}eels.`], {
    maxTokens: 12,
  })
  expect(text).toMatch(/^Otters eat.* \[1\]$/)
  expect(estimateTokens(text)).toBeLessThanOrEqual(12)
  expect(last).toMatchObject({ finishReason: 'length' })
})

test.each([[[]], [['', ' \n']]])('%j gives no answer', async (texts) => {
  expect(await ask('otters', texts)).toMatchObject({ generator: 'none', reasons: [] })
})

test('a budget too small for any sentence is named as the cause', async () => {
  expect(await ask('otters', ['Otters eat crabs.'], {}, { contextBytesMax: 5 })).toMatchObject({
    generator: 'none',
    reasons: ['prompt:budget'],
  })
})

test('a follow-up is answered from its own words, whatever the first stage put first', async () => {
  const texts = ['Shop 1 closes at four.', 'Shop 2 closes at five.']
  const { text } = await ask('When does shop 1 close? And shop 2?', texts, { question: 'And shop 2?' })
  expect(text).toBe('Shop 2 closes at five. [1]')
})
