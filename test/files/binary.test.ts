import { describe, expect, it } from 'vitest'
import { docxOf, linesFrom, pdfOf, wordParagraph, wordTable } from '../harness/binary-files.ts'
import { read, readSections } from './folders.ts'

const BODY = ['The kettle stands on the stove until the water', 'is hot enough for the leaves in the pot.']
const PARAGRAPH = BODY.join(' ')

describe('a PDF', () => {
  it('gives passages with their pages and headings, and wrapped lines joined', async () => {
    const pdf = pdfOf([
      [{ text: 'Tea handbook', y: 720, size: 20 }, ...linesFrom(680, BODY)],
      [
        { text: 'Descaling', y: 720, bold: true },
        ...linesFrom(690, ['Use *citric* acid and re-', 'peat it.']),
      ],
    ])
    expect(await readSections('a.PDF', pdf)).toMatchObject({
      title: 'Tea handbook',
      sections: [
        { text: PARAGRAPH, page: 1, anchor: 'page=1' },
        { text: 'Use *citric* acid and repeat it.', headings: ['Tea handbook', 'Descaling'], page: 2 },
      ],
    })
  })

  it('has the title that it states, unless a program made that up', async () => {
    const titled = (title) => pdfOf([linesFrom(700, BODY)], { title })
    const { documents } = await read({
      'a.pdf': titled('Tea'),
      'b.pdf': titled('Microsoft Word - draft.docx'),
    })
    expect(documents.map(({ title }) => title)).toEqual(['Tea', 'b'])
  })

  it('keeps the rows of a table apart, and an empty cell in its place', async () => {
    const rows = [
      ['Tea', 'Minutes', 'Degrees'],
      ['Green', '', '80'],
      ['Black', '4', '95'],
    ]
    const cells = rows.flatMap((row, line) =>
      row.map((text, at) => ({ text, x: 72 + 90 * at, y: 650 - 13 * line })),
    )
    const { sections } = await readSections('a.pdf', pdfOf([[...linesFrom(700, BODY), ...cells]]))
    expect(sections[0].text).toBe(
      `${PARAGRAPH}\n\n| Tea | Minutes | Degrees |\n|-|-|-|\n| Green |  | 80 |\n| Black | 4 | 95 |`,
    )
  })

  it('reads two columns one after the other', async () => {
    const page = [
      ...linesFrom(700, BODY),
      ...linesFrom(700, ['Cups are warmed', 'in the meantime.'], { x: 340 }),
    ]
    const { sections } = await readSections('a.pdf', pdfOf([page]))
    expect(sections[0].text).toBe(`${PARAGRAPH}\n\nCups are warmed in the meantime.`)
  })

  it('loses its running heads and page numbers, but not its numbered headings', async () => {
    const names = ['Leaves', 'Water', 'Pots', 'Cups']
    const pageOf = (name, top, bottom) => [top, ...linesFrom(700, [BODY[0], `suits the ${name}.`]), bottom]
    const book = names.map((name, at) =>
      pageOf(
        name,
        { text: `${at + 17} ${at < 2 ? 'BREWING' : 'SERVING'}`, y: 760 },
        { text: `${at + 1}`, y: 30 },
      ),
    )
    const slides = names.map((name, at) =>
      pageOf(name, { text: `${at + 1} ${name}`, y: 760, size: 20 }, { text: `Page ${at + 1} of 4`, y: 30 }),
    )
    const texts = names.map((name) => `${BODY[0]} suits the ${name}.`)
    expect((await readSections('a.pdf', pdfOf(book))).sections.map(({ text }) => text)).toEqual(texts)
    const { sections } = await readSections('b.pdf', pdfOf(slides))
    expect(sections.slice(1)).toMatchObject(
      [1, 2, 3].map((at) => ({ headings: [`${at + 1} ${names[at]}`], text: texts[at] })),
    )
  })

  it('that is partly scanned keeps its page numbers, with a warning', async () => {
    const pdf = pdfOf(['scan', 'scan', linesFrom(700, BODY)])
    expect((await readSections('a.pdf', pdf)).sections).toMatchObject([{ page: 3 }])
    expect((await read({ 'a.pdf': pdf })).warnings).toEqual([
      expect.stringContaining('no text on 2 of its 3'),
    ])
  })
})

it('reads the headings and tables of a Word document, without what was deleted', async () => {
  const body = [
    wordParagraph('Tea handbook', 'Title'),
    wordParagraph('Brewing', 'H1'),
    wordParagraph('Water &lt;hot&gt;', 'H2'),
    '<w:p><w:del><w:r><w:delText>Boil it.</w:delText></w:r></w:del><w:ins><w:r><w:t>Warm it.</w:t></w:r></w:ins></w:p>',
    wordTable([
      ['Tea', 'Degrees'],
      ['Green', '80'],
    ]),
  ]
  expect(await readSections('a.DOCX', docxOf(body.join('')))).toMatchObject({
    title: 'Tea handbook',
    sections: [
      { headings: ['Brewing', 'Water <hot>'], text: 'Warm it.\n\n| Tea | Degrees |\n|-|-|\n| Green | 80 |' },
    ],
  })
})

/** Rewrites the size that the archive's directory claims for its first part. */
function claiming(bytes, docx) {
  const copy = Buffer.from(docx)
  copy.writeUInt32LE(bytes, copy.indexOf('PK\x01\x02') + 24)
  return copy
}

it('refuses each scanned, encrypted, broken or swollen file by name, and reads the rest', async () => {
  const pdf = pdfOf([linesFrom(700, BODY)])
  const docx = docxOf(wordParagraph('Tea'))
  const parts = Array.from({ length: 10_000 }, (_, at) => [`${at}.png`, new Uint8Array()])
  const faults = {
    'bomb.docx': [claiming(2 ** 31, docx), 'expands to more than 64 MiB'],
    'crowded.docx': [docxOf('', Object.fromEntries(parts)), 'more than 10000 parts'],
    'cut.docx': [docx.subarray(0, 200), 'cannot be read as a Word document'],
    'cut.pdf': [pdf.subarray(0, 200), 'it is damaged'],
    'empty.pdf': ['', 'it has no bytes'],
    'endless.pdf': [pdfOf(Array(5001).fill([])), 'more than 5000 pages'],
    'locked.docx': [Buffer.from('d0cf11e0a1b11ae1', 'hex'), 'it is encrypted'],
    'locked.pdf': [pdfOf([linesFrom(700, BODY)], { locked: true }), 'it is encrypted'],
    'login-page.pdf': ['<html>Sign in</html>', 'not a PDF'],
    'scan.docx': [docxOf('<w:p/>'), 'OCR'],
    'scan.pdf': [pdfOf(['scan']), 'OCR'],
  }
  const files = Object.fromEntries(Object.entries(faults).map(([name, [bytes]]) => [name, bytes]))
  const { ids, refused } = await read({ ...files, 'whole.docx': docx, 'whole.pdf': pdf })
  expect(refused).toEqual(
    Object.entries(faults).map(([name, [, cause]]) => expect.stringMatching(`^${name}: .*${cause}`)),
  )
  expect(ids).toEqual(['whole.docx', 'whole.pdf'])
})
