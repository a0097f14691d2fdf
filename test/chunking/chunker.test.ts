import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { DEFAULT_EMBEDDER, loadTokenizer, prepareModel } from '../../node/models/prepare.ts'
import { splitSentences } from '../../shared/text/sentences.ts'
import { searchableText } from '../../shared/wire/chunk.ts'

const tokenizer = await loadTokenizer(await prepareModel(DEFAULT_EMBEDDER))

const chunk = (document, tokensMax = tokenizer.textTokensMax) =>
  chunkDocument(document, { tokenizer, tokensMax })
const markdown = (text, tokensMax) => chunk({ text, format: 'markdown' }, tokensMax)
const textsOf = (chunks) => chunks.map(({ text }) => text)
const unspaced = (text) => text.replace(/\s/g, '')
const numbered = (count, line) => Array.from({ length: count }, (_, at) => line(at))
const sentence = (at) => `The kettle in room ${at} is descaled by the caretaker every ${at % 7} weeks.`

function expectToFit(chunks, title, tokensMax = tokenizer.textTokensMax, counter = tokenizer) {
  for (const one of chunks) {
    expect(counter.count(searchableText(title, one))).toBeLessThanOrEqual(tokensMax)
    expect(one.text.trim()).not.toBe('')
    expect(searchableText(title, one).isWellFormed()).toBe(true)
  }
}

describe('any document', () => {
  const strung = (units) =>
    fc
      .array(fc.tuple(fc.constantFrom(...units), fc.constantFrom(1, 1, 1, 1, 2, 40)), {
        maxLength: 60,
        size: 'max',
      })
      .map((runs) => runs.map(([unit, times]) => unit.repeat(times)).join(''))
  const PROSE = [
    'tea ',
    'Kettle',
    '. ',
    '7,1;',
    ' ',
    '\n',
    '\n\n',
    '\r\n',
    '\f',
    '猫',
    '。',
    '🫖',
    'e\u0301',
    '\u00a0',
  ]
  const MARKUP = [
    '\n# ',
    '\n### ',
    '\n- ',
    '\n```\n',
    '|a|b|\n',
    '|-|-|\n',
    '> ',
    '*',
    '[',
    '`',
    '\ud83d',
    '\0',
  ]
  const TAGS = [
    '<h2>',
    '</h2>',
    '<p>',
    '<li>',
    '<ol>',
    '<pre>',
    '<table>',
    '<tr>',
    '<td rowspan=9>',
    '<',
    '&amp;',
  ]
  const windows = fc.constantFrom(16, 50, 254)

  it('in plain text loses and repeats nothing', () => {
    const property = fc.property(strung(PROSE), windows, (text, tokensMax) => {
      const chunks = chunk({ text }, tokensMax)
      expectToFit(chunks, undefined, tokensMax)
      expect(unspaced(textsOf(chunks).join(''))).toBe(unspaced(text))
    })
    fc.assert(property, { seed: 2, numRuns: 150 })
  })

  it('fits the window with its title and headings, even if joined text counts for more than its parts', () => {
    const bytePairs = { count: (text) => Math.floor(Buffer.byteLength(text) / 2) }
    const documents = fc.record({
      text: strung([...PROSE, ...MARKUP, ...TAGS]),
      title: fc.oneof(fc.constant('Tea'), strung(PROSE)),
      format: fc.constantFrom('text', 'markdown', 'html'),
    })
    const property = fc.property(documents, windows, fc.boolean(), (document, tokensMax, isReal) => {
      const counter = isReal ? tokenizer : bytePairs
      expectToFit(
        chunkDocument(document, { tokenizer: counter, tokensMax }),
        document.title,
        tokensMax,
        counter,
      )
    })
    fc.assert(property, { seed: 3, numRuns: 200 })
  })

  it('in Markdown keeps every word, in order, under its own heading', () => {
    const BLOCKS = [
      (words) => words.join(' '),
      (words) => words.map((word) => `- ${word}`).join('\n'),
      (words) => `> *${words.join('*, *')}*`,
      (words) => `~~~\n${words.map((word) => `# ${word}`).join('\n')}\n~~~`,
      (words) => `| a | b |\n|---|---|\n${words.map((word) => `| ${word} | x |`).join('\n')}`,
    ]
    const block = fc.tuple(fc.constantFrom(...BLOCKS), fc.integer({ min: 1, max: 40 }))
    const section = fc.tuple(fc.integer({ min: 1, max: 6 }), fc.array(block, { minLength: 1, maxLength: 3 }))
    const property = fc.property(fc.array(section, { maxLength: 5 }), windows, (sections, tokensMax) => {
      const written = []
      const parts = sections.flatMap(([level, blocks], at) => [
        `${'#'.repeat(level)} Part ${at}`,
        ...blocks.map(([write, count]) => write(numbered(count, () => `w${written.push(`Part ${at}`)}`))),
      ])
      const found = markdown(parts.join('\n\n'), tokensMax).flatMap(({ text, headings }) =>
        (text.match(/w\d+/g) ?? []).map((word) => [word, headings.at(-1)]),
      )
      expect(found).toEqual(written.map((heading, at) => [`w${at + 1}`, heading]))
    })
    fc.assert(property, { seed: 4, numRuns: 60 })
  })
})

it('does not read a comment in a fence as a heading', () => {
  expect(markdown('## Brew\n\n~~~sh\n# warm the pot\nbrew\n~~~\n')).toEqual([
    { text: '```sh\n# warm the pot\nbrew\n```', headings: ['Brew'], anchor: 'brew' },
  ])
})

it('cuts text without spaces at its own full stops', () => {
  const chunks = chunk({ text: `${'小猫在窗边睡觉。'.repeat(300)}钥匙在蓝色盒子里。` })
  expectToFit(chunks)
  expect(textsOf(chunks).filter((text) => !text.endsWith('。'))).toEqual([])
  expect(chunks.at(-1).text).toContain('钥匙在蓝色盒子里。')
})

it.each(['7,1;'.repeat(3000), 'x'.repeat(50_000)])('cuts a run without any gap', (text) => {
  const chunks = chunk({ text })
  expectToFit(chunks)
  expect(chunks.length).toBeGreaterThan(9)
  expect(textsOf(chunks).join('')).toBe(text)
})

it('cuts prose between sentences, and an edit changes only the chunks near it', () => {
  const sentences = numbered(300, sentence)
  const before = textsOf(chunk({ text: sentences.join(' ') }))
  const after = textsOf(chunk({ text: sentences.toSpliced(5, 0, sentence(1000), sentence(1001)).join(' ') }))
  expect(before.filter((text) => !/^The .*weeks\.$/.test(text))).toEqual([])
  expect(before.length).toBeGreaterThan(20)
  expect(after.filter((text) => !before.includes(text)).length).toBeLessThanOrEqual(3)
})

it('gives each chunk its heading path, and the anchor that the page has', () => {
  const text =
    '# Tea\n\nOne.\n\n## Use `it`!\n\nTwo.\n\n### Hot {#heat}\n\nThree.\n\n## Use it\n\nFour.\n\n## Later'
  expect(markdown(text).map(({ headings, anchor, text }) => [headings.join(' > '), anchor, text])).toEqual([
    ['Tea', 'tea', 'One.'],
    ['Tea > Use it!', 'use-it', 'Two.'],
    ['Tea > Use it! > Hot', 'heat', 'Three.'],
    ['Tea > Use it', 'use-it-1', 'Four.'],
    ['Tea > Later', 'later', 'Later'],
  ])
})

it("repeats a table's header and a fence in every part", () => {
  const rows = markdown(
    `| Room | Note |\n|---|---|\n${numbered(60, (at) => `| ${at} | hot |`).join('\n')}`,
    64,
  )
  const code = markdown(`\`\`\`js\n${numbered(60, (at) => `boil(${at})`).join('\n')}\n\`\`\``, 64)
  expect(Math.min(rows.length, code.length)).toBeGreaterThan(3)
  for (const { text } of rows) expect(text).toMatch(/^\| Room \| Note \|\n\|-\|-\|(\n\| \d+ \| hot \|)+$/)
  for (const { text } of code) expect(text).toMatch(/^```js(\nboil\(\d+\))+\n```$/)
})

it('reads a fence that is longer than the parser takes at once', () => {
  const chunks = markdown(
    `# Log\n\n\`\`\`\n${'# not a heading at all\n'.repeat(7000)}\`\`\`\n\n# End\n\nDone.`,
  )
  expect([...new Set(chunks.flatMap(({ headings }) => headings))]).toEqual(['Log', 'End'])
  expect(
    textsOf(chunks)
      .join('\n')
      .match(/# not a heading/g),
  ).toHaveLength(7000)
})

it('makes a document that has only a title findable, and an empty one nothing', () => {
  expect(textsOf(chunk({ title: 'Tea', text: '# Tea', format: 'markdown' }))).toEqual(['Tea'])
  expect(chunk({ text: ' \n' })).toEqual([])
})

it.each([
  ['Dr. Lee met J. R. Smith at 3.5 km.', 'See Fig. 2, e.g. the pot.', 'It works!'],
  ['He said "Stop."', 'Then he left.[12]', 'It ended quickly.', 'p53 binds DNA.'],
  ['It is made in the U.S.', 'The rest is not.'],
  ['This line of prose was wrapped by an editor at\nMonday noon.', '- an item', '- another'],
])('finds the sentences in %j', (...sentences) => {
  const text = sentences.join(' ').replaceAll(' - ', '\n- ')
  expect(splitSentences(text).map(({ start, end }) => text.slice(start, end))).toEqual(sentences)
})

it('reads HTML inside Markdown to its end tag, past blank lines and indentation', () => {
  const row = (name, text) =>
    `    <tr>\n      <td>${name}</td>\n      <td>\n\n        ${text}\n\n      </td>\n    </tr>`
  const table = `<table>\n    <tr><th>Key</th><th>Use</th></tr>\n${row('lid', 'Shuts it.')}\n\n${row('tap', 'Opens it.')}\n</table>`
  const details = '<details><summary>More</summary>\n\n    <tap open>\n\n</details>'
  expect(textsOf(markdown(`${table}\n\n${details}`))).toEqual([
    '| Key | Use |\n|-|-|\n| lid | Shuts it. |\n| tap | Opens it. |\n\nMore\n\n```\n<tap open>\n```',
  ])
})

it('keeps the fences on every part of a code block, where lines count for more together than apart', () => {
  const counter = { count: (text) => text.split(/\s/).length + 3 * (text.match(/\)\n/g)?.length ?? 0) }
  const text = `\`\`\`js\n${numbered(90, (at) => `boil(${at})`).join('\n')}\n\`\`\``
  const chunks = chunkDocument({ text, format: 'markdown' }, { tokenizer: counter, tokensMax: 40 })
  for (const one of chunks) expect(one.text).toMatch(/^(?:```js(?:\nboil\(\d+\))+\n```\s*)+$/)
  expectToFit(chunks, undefined, 40, counter)
})
