// What a prompt holds, from real chunks but with no models: the hits are named by the test.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { surroundingsOf } from '../../shared/answer/neighbours.ts'
import { toMaterial, toSources } from '../../shared/answer/passages.ts'
import { estimateTokens } from '../../shared/answer/prompt/token-estimate.ts'
import { partsOf } from '../../shared/answer/question.ts'
import { answerSettingsSchema } from '../../shared/settings/answer.ts'
import { joinChunks } from '../../shared/text/join.ts'
import { answerer, collect, task } from './answering.ts'

const WINDOW = { tokenizer: { count: (text) => estimateTokens(text.replace(/\s+/g, ' ')) }, tokensMax: 200 }

const chunksOf = (text: string, documentId = 'guide') =>
  chunkDocument({ text, format: 'markdown', title: 'Guide' }, WINDOW).map((chunk, at) => ({
    ...{ id: `${documentId}#${at}`, documentId, version: null, score: 1, title: 'Guide', metadata: {} },
    ...chunk,
  }))

/** Each list of words finds the chunks for one part of the question. */
async function ask(question: string, text: string, finders: string[][], fields = {}, read = chunksOf(text)) {
  const chunks = chunksOf(text)
  const parts = partsOf(question).map((part, at) => ({
    ...part,
    candidates: finders[at].map((words, rank) => ({
      ...chunks.find((chunk) => chunk.text.includes(words)),
      score: 1 - rank / 100,
    })),
  }))
  const settings = answerSettingsSchema.parse({})
  const surroundings = await surroundingsOf(parts, settings, fields.contextTokens, async (ranges) =>
    ranges.map(({ from, to }) => read.slice(from, to)),
  )
  const { material, candidates } = toMaterial(parts, surroundings)
  const by = answerer([], { refuseIrrelevant: false })
  const answer = await collect(by.answer(task({ query: question, ...material, ...fields })))
  return { ...answer, sources: toSources(candidates, answer.start.selections) }
}

const filler = (subject: string, sentences: number) =>
  Array.from({ length: sentences }, (_, at) => `The ${subject} has a remark numbered ${at} here.`).join(' ')
const codeOf = (lines: number) =>
  `\`\`\`js\n${Array.from({ length: lines }, (_, at) => `pump.valve${at}.open({ turns: ${at} })`).join('\n')}\n\`\`\``

describe('a procedure', () => {
  const steps = [1, 2, 3].map(
    (n) => `${n}. Turn valve ${n}. ${filler(`valve${n}`, 9)}\n\n\`\`\`sh\nturn --valve ${n}\n\`\`\``,
  )
  const inOrder = /1\. Turn.*turn --valve 1.*2\. Turn.*turn --valve 2.*3\. Turn.*turn --valve 3/s

  test('comes with all its steps and commands, in order, as one source, from a hit on any step', async () => {
    const text = `## Priming\n\n${steps.join('\n\n')}\n\n## Storage\n\nKeep it dry.`
    expect(chunksOf(text).length).toBeGreaterThan(3)
    const { sources, text: quoted } = await ask('How do I prime it?', text, [['Turn valve 3']])
    expect(sources).toMatchObject([{ headings: ['Priming'], text: expect.stringMatching(inOrder) }])
    expect(sources[0].text).not.toContain('Keep it dry')
    expect(quoted).toMatch(inOrder)
  })

  test('may have a heading for each step', async () => {
    const text = `## Priming\n\n${[1, 2, 3].map((n) => `### Step ${n}: valve\n\nRun \`turn ${n}\`.`).join('\n\n')}`
    const { sources } = await ask('How do I prime it?', text, [['turn 2']])
    expect(sources).toHaveLength(1)
    expect(sources[0].text).toMatch(/^## Step 1.*turn 1.*## Step 2.*turn 2.*## Step 3.*turn 3/s)
  })

  test('takes no step from a document that was rewritten since the search', async () => {
    const text = steps.join('\n\n')
    const rewritten = chunksOf(text.replaceAll('Turn', 'Break'))
    const { sources } = await ask('How do I prime it?', text, [['Turn valve 3']], {}, rewritten)
    expect(sources.map((source) => source.passage).join()).not.toContain('Break')
  })
})

describe('a code block that was cut into chunks', () => {
  test('is one block again', async () => {
    const whole = `Open them so:\n\n${codeOf(40)}`
    expect(chunksOf(whole).length).toBeGreaterThan(2)
    expect((await ask('How do I open them?', whole, [['valve39']])).sources[0].text).toBe(whole)
  })

  test('is whole or absent, in the prompt and the quotation, whatever the budget and the hit', async () => {
    const sizes = [
      fc.integer({ min: 2, max: 300 }),
      fc.nat(),
      fc.integer({ min: 16, max: 2500 }),
      fc.integer({ min: 1, max: 900 }),
    ]
    await fc.assert(
      fc.asyncProperty(...sizes, async (lines, hit, contextTokens, maxTokens) => {
        const code = codeOf(lines)
        const text = `Open the valves so:\n\n${code}\n\nThen close the valves.`
        const finders = [[`valve${hit % lines}.`, 'Then close', 'Open the']]
        const answer = await ask('How do I open the valves?', text, finders, { contextTokens, maxTokens })
        for (const held of [answer.text, ...answer.sources.map((source) => source.text)]) {
          expect(held.replace(code, '')).not.toMatch(/pump\.|```/)
        }
      }),
      { seed: 5, numRuns: 60 },
    )
  })
})

test('short blurbs leave room for the section that shows how', async () => {
  const options = [1, 2, 3, 4, 5].map((n) => `## pump.option${n}\n\nSets pump option ${n}.`)
  const text = [...options, `## Example\n\nSet it up so:\n\n${codeOf(3)}`].join('\n\n')
  const finders = [[...[1, 2, 3, 4, 5].map((n) => `option ${n}`), 'Set it up']]
  const { sources } = await ask('How do I set up the pump?', text, finders)
  expect(sources.map((source) => source.text).join()).toContain(codeOf(3))
})

test('a fact stays short, a how-to gets room, and a request may set the size', async () => {
  const text = `The pump is blue.\n\n${[...'abcdefgh'].map((name) => filler(name, 12)).join('\n\n')}`
  const tokensFor = async (question: string, fields = {}) => {
    const { sources } = await ask(question, text, [['is blue']], fields)
    return estimateTokens(sources.map((source) => source.text).join())
  }
  expect(await tokensFor('What colour is the pump?')).toBeLessThan(600)
  expect(await tokensFor('How do I paint the pump?')).toBeGreaterThan(900)
  expect(await tokensFor('How do I paint the pump?', { contextTokens: 100 })).toBeLessThan(100)
  expect(await tokensFor('What colour is the pump?', { contextTokens: 2000 })).toBeGreaterThan(900)
})

test('both halves of a question get sources, even if there is room for only two', async () => {
  const text = '## A\n\nOil the chain.\n\n## B\n\nOil the chain again.\n\n## C\n\nPatch the tyre.'
  const finders = [['the chain.', 'chain again'], ['Patch']]
  const answer = await ask('How do I oil the chain, and how do I patch a tyre?', text, finders, {
    sourcesMax: 2,
  })
  expect(answer.sources.map(({ headings }) => headings[0]).sort()).toEqual(['A', 'C'])
  expect(answer.text).toMatch(/^Oil the chain\. \[\d\]\n\nPatch the tyre\. \[\d\]$/)
})

test('joined chunks give back the document, with one header for a table that was cut', () => {
  const rows = Array.from({ length: 60 }, (_, at) => `| model${at} | ${at} watts |`).join('\n')
  const text = `# Lamps\n\n| Lamp | Power |\n|-|-|\n${rows}\n\n## Code\n\n${codeOf(50)}\n\n\`\`\`sh\n1\n\`\`\``
  expect(joinChunks(chunksOf(text)).text).toBe(text)
})
