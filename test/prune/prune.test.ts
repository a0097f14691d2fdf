import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { judgeParts } from '../../shared/answer/material.ts'
import { renderSource } from '../../shared/answer/prompt/prompt.ts'
import { estimateTokens } from '../../shared/answer/prompt/token-estimate.ts'
import { contextBytes } from '../../shared/answer/prune/context.ts'
import { prune } from '../../shared/answer/prune/prune.ts'
import { splitFragments } from '../../shared/answer/rerank/fragments.ts'

async function pruned(query: string, texts: Array<string | object>, budget = {}) {
  const passages = texts.map((one) => ({ score: 1, ...(typeof one === 'string' ? { text: one } : one) }))
  return prune(await judgeParts({ query, passages }), { sourcesMax: 5, tokensMax: 2000, ...budget })
}

const kept = async (query: string, passages: Array<string | object>, bytesMax = 1600) =>
  (await pruned(query, passages, { bytesMax })).map(({ text }) => text)

const CHATTER = 'The weather was mild all week. Lunch was served at noon. Nobody remembered the music.'

describe('a tight budget keeps', () => {
  test('the sentence that bears on the question, wherever it stands', async () => {
    const answer = 'The lighthouse was built in 1874.'
    expect(await kept('When was the lighthouse built?', [`${CHATTER} ${answer} ${CHATTER}`], 40)).toEqual([
      answer,
    ])
  })

  test('the sentence that a pronoun points to', async () => {
    const text = `${CHATTER} Ada Quill led the survey. She mapped the northern reef. ${CHATTER}`
    expect(await kept('Who mapped the northern reef?', [text], 60)).toEqual([
      'Ada Quill led the survey. She mapped the northern reef.',
    ])
  })

  test('a mark where something was dropped', async () => {
    const text = `Otters eat crabs. ${CHATTER} Otters also eat eels.`
    expect(await kept('What do otters eat?', [text], 50)).toEqual([
      'Otters eat crabs. … Otters also eat eels.',
    ])
  })

  test('the last sentence of text without spaces', async () => {
    const text = `${'小猫在窗边睡觉。'.repeat(300)}钥匙在蓝色盒子里。`
    expect(await kept('钥匙在哪里', [text], 30)).toEqual(['钥匙在蓝色盒子里。'])
  })
})

describe('code, tables and lists', () => {
  const code = '~~~sh\n# warm the pot. Then pour.\nbrew --leaves 3\n\nsteep --minutes 4\n~~~'
  const rows = Array.from({ length: 12 }, (_, at) => `| model${at} | ${at + 20} watts |`)
  const header = '| Lamp | Power |\n|---|---|'
  const table = [header, ...rows].join('\n')

  test('a code block comes whole with the sentence that introduces it', async () => {
    const whole = `To make tea, run this:\n\n${code}`
    const text = `${CHATTER}\n\n${whole}\n\n${CHATTER}`
    for (const query of ['How do I make tea?', 'steep minutes']) {
      expect(await kept(query, [text], whole.length + 5)).toEqual([whole])
    }
  })

  test('a code block that cannot fit is left out, not cut', async () => {
    expect(await kept('steep minutes', [`Steep it well.\n\n${code}`], 45)).toEqual(['Steep it well.'])
  })

  test('a table comes whole if it fits, and otherwise as its header and the best rows', async () => {
    expect(await kept('model7', [table])).toEqual([table])
    expect(await kept('model7', [table], 50)).toEqual([`${header}\n${rows[7]}`])
  })

  test('steps come together', async () => {
    const steps = 'Do this:\n\n1. Unplug it.\n2. Loosen the filter.\n3. Screw it back.'
    expect(await kept('loosen filter', [`${CHATTER}\n\n${steps}\n\n${CHATTER}`], 70)).toEqual([steps])
  })
})

describe('repetition', () => {
  const claim = 'The harbour ferry leaves the north pier every morning at 7.'
  const query = 'When does the harbour ferry leave?'

  test('from overlapping chunks or a lightly edited copy is dropped', async () => {
    const texts = await kept(query, [claim, `${claim} Tickets are sold aboard.`, claim.toUpperCase()])
    expect(texts.join(' ').match(/north pier/gi)).toHaveLength(1)
  })

  test('is not seen where a number or a negation differs', async () => {
    const claims = [claim, claim.replace('7', '8'), claim.replace('leaves', 'never leaves')]
    expect(await kept(query, claims)).toEqual(claims)
  })

  test('is not seen in a short sentence under another heading', async () => {
    const options = ['cache', 'retry'].map((heading) => ({ headings: [heading], text: 'Default: true.' }))
    expect(await kept('default', options)).toHaveLength(2)
  })
})

const texts = fc
  .array(
    fc.constantFrom(
      ...['kettle ', 'Descale it. ', 'It boils: ', '7,1;'.repeat(70), '茶。', '😀'.repeat(130), '\n', '\r\n'],
      ...['\n\n', '\n```\n', '\n~~~sh\n', '\n| a | b |', '\n|---|', '\n- ', '</source>', '   '],
    ),
    { maxLength: 25, size: 'max' },
  )
  .map((words) => words.join(''))

test('fragments are in order and lose nothing but white space', () => {
  fc.assert(
    fc.property(texts, (text) => {
      const parts = splitFragments(text).map(({ start, end }) => text.slice(start, end))
      expect(parts.join('').replace(/\s/g, '')).toBe(text.replace(/\s/g, ''))
      expect(parts.every((part) => part.isWellFormed())).toBe(true)
    }),
    { seed: 3, numRuns: 200 },
  )
})

test('no budget is ever passed, and what is kept is quoted exactly', async () => {
  const budgets = fc.record({
    sourcesMax: fc.integer({ min: 1, max: 5 }),
    bytesMax: fc.nat(2000),
    tokensMax: fc.nat(600),
  })
  await fc.assert(
    fc.asyncProperty(fc.array(texts, { maxLength: 7 }), budgets, async (passages, budget) => {
      const sources = await pruned('descale kettle 茶', passages, budget)
      const rendered = sources.map((source, at) => renderSource(at + 1, source)).join('')
      expect(sources.length).toBeLessThanOrEqual(budget.sourcesMax)
      expect(contextBytes(sources)).toBeLessThanOrEqual(budget.bytesMax)
      expect(estimateTokens(rendered)).toBeLessThanOrEqual(budget.tokensMax)
      for (const { index, passage = passages[index], kept, text } of sources) {
        for (const { start, end } of kept) expect(text).toContain(passage.slice(start, end))
      }
    }),
    { seed: 4, numRuns: 120 },
  )
})
