import { readFileSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { NOTHING_RELEVANT } from '../../shared/answer/answerer.ts'
import { retrievalQuery } from '../../shared/answer/retrieval-query.ts'
import { startScriptedLlm } from '../harness/scripted-llm.ts'
import { answerer } from './answering.ts'
import { openHousehold } from './household.ts'

const { answerable, unanswerable } = JSON.parse(
  readFileSync(new URL('../fixtures/answer/questions.json', import.meta.url), 'utf8'),
)

let household: Awaited<ReturnType<typeof openHousehold>>

beforeAll(async () => {
  household = await openHousehold()
})
afterAll(() => household.close())

const turnsOf = (question: string, answer = 'Like so [1].') => [
  { role: 'user' as const, content: question },
  { role: 'assistant' as const, content: answer },
]

test.each([
  ['How do I descale a kettle?', 'kettle.md', /citric acid.*twenty minutes/],
  ['how cold should a refrigerator be', 'fridge.md', /4 °C/],
  ['can the frying pan go in the dishwasher', 'cast-iron.md', /keep it out of the dishwasher/],
  ['How do I get blood out of a shirt?', 'stains.md', /Stain \| Treatment.*Blood \| Soak in cold/s],
  ['my washing machine will not drain', 'washing-machine.md', /1\. Unplug.*4\. Remove/s],
])('"%s" is answered by quoting %s', async (question, documentId, quotation) => {
  const { generator, text, sources } = await household.ask(question)
  expect([generator, sources[0].documentId]).toEqual(['extractive', documentId])
  expect(text).toMatch(quotation)
  expect(text).toContain('[1]')
})

test('explain gives the ranks, the evidence, the pruned text and the prompt', async () => {
  const { explain } = (await household.ask('How do I descale a kettle?', { explain: true })).start
  expect(explain.ranking[0]).toMatchObject({ rank: 1, logit: explain.evidence.logit })
  expect(explain.prompt.at(-1).content).toContain(explain.pruned[0].text)
})

describe('relevance', () => {
  test('with nothing relevant, the answer says so and no LLM is called', async () => {
    const llm = await startScriptedLlm()
    for (const question of ['How do I change a flat tyre?', 'What is machine learning?']) {
      const answer = await household.ask(question, { by: answerer([{ url: llm.url }]) })
      expect(answer).toMatchObject({ generator: 'none', text: NOTHING_RELEVANT, sources: [] })
    }
    expect(llm.requests).toEqual([])
    await llm.close()
  })

  test.each(['I spilled merlot on my shirt', '230'])(
    '"%s" is relevant by one sign alone',
    async (question) => {
      expect((await household.ask(question)).generator).toBe('extractive')
    },
  )

  test('without a cross-encoder, nine questions in ten are judged rightly', async () => {
    async function refusedShare(questions: string[]) {
      return (await Promise.all(questions.map(household.refuses))).filter(Boolean).length / questions.length
    }
    expect(await refusedShare(answerable)).toBeLessThan(0.1)
    expect(await refusedShare(unanswerable)).toBeGreaterThan(0.9)
  })

  test.each([
    'How do I clean an oven?',
    'How do I clean a microwave?',
    'how do I get rid of ants in the kitchen',
  ])('with no LLM, "%s" is refused, though it is near the subject', async (question) => {
    expect(await household.refuses(question)).toBe(true)
  })

  test('refusing can be turned off', async () => {
    const by = answerer([], { refuseIrrelevant: false })
    expect((await household.ask('bitcoin price', { by, reranks: false })).generator).toBe('extractive')
  })
})

describe.each([true, false])('with reranking %s, the next question', (reranks) => {
  test.each([
    ['How do I descale a kettle?', 'How often should I do it?', /six months/],
    ['How do I descale a kettle?', 'and in soft water?', /six months/],
    ['How do I descale a kettle?', 'Can I use vinegar instead?', /white vinegar/],
    ['Why is my radiator cold at the top?', 'What about the bottom?', /Sludge/],
    ['How do I descale a kettle?', 'How do I defrost a freezer?', /^Defrost the freezer/],
    ['My washing machine smells musty', 'How often should I descale?', /six months/],
  ])('after "%s" may be "%s"', async (earlier, question, quotation) => {
    expect((await household.ask(question, { history: turnsOf(earlier), reranks })).text).toMatch(quotation)
  })

  test('is not answered from the old subject when the new one is unknown', async () => {
    const history = turnsOf('How do I descale a kettle?')
    expect((await household.ask('What is the capital of Peru?', { history, reranks })).generator).toBe('none')
  })
})

test.each([
  ['When was she born?', turnsOf('Who mapped the reef?', 'Ada Quill did [1].'), /reef.*Ada Quill.*born/],
  ['And in winter?', [...turnsOf('How do I water a fern?'), ...turnsOf('How often?')], /fern.*often.*winter/],
  ['Which radiator valves stick after a long summer?', turnsOf('Kettles?'), /^Which radiator/],
])('"%s" is retrieved with as much history as it needs', (question, history, query) => {
  expect(retrievalQuery(question, history)).toMatch(query)
})
