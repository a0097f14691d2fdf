import { expect, it } from 'vitest'
import { toLines } from '../../documents/formats/pdf/lines.ts'
import { linesFrom, pdfOf } from '../harness/binary-files.ts'
import { read, readSections, readText } from './folders.ts'

const LEFT = [
  'Green tea wants water that has cooled',
  'for a while, and steeps for about two',
  'minutes. It turns bitter if it is left',
  'in the pot for very much longer.',
]
const RIGHT = [
  'Black tea takes water at a rolling boil',
  'and steeps for four minutes or more,',
  'as you like it. Some people will add',
  'milk, and some a slice of lemon.',
]
const BOTH = `${LEFT.join(' ')}\n\n${RIGHT.join(' ')}`
const [left, right] = [linesFrom(700, LEFT), linesFrom(700, RIGHT, { x: 330 })]

it.each([
  ['across the page', left.flatMap((line, at) => [line, right[at]])],
  ['right column first', [...right, ...left]],
])('reads columns that were drawn %s', async (_, page) => {
  expect(await readText('a.pdf', pdfOf([page]))).toBe(BOTH)
})

it('puts headings that were drawn last above their text', async () => {
  const headings = [
    { text: 'Green', y: 725, size: 18 },
    { text: 'Black', y: 625, size: 18 },
  ]
  const { sections } = await readSections('a.pdf', pdfOf([[...left, ...linesFrom(600, RIGHT), ...headings]]))
  expect(sections).toMatchObject([
    { headings: ['Green'], text: LEFT.join(' ') },
    { headings: ['Black'], text: RIGHT.join(' ') },
  ])
})

const ROWS = [
  ['Tea', 'Tin', 'In', 'Out'],
  ['Green', 'T1', '', ''],
  ['', '', '5', '6'],
  ['Black', '', '', '7'],
]
const TABLE =
  '| Tea | Tin | In | Out |\n|-|-|-|-|\n| Green | T1 |  |  |\n|  |  | 5 | 6 |\n| Black |  |  | 7 |'
const cellsOf = (rows) =>
  rows.flatMap((row, line) => row.map((text, at) => ({ text, x: 72 + 80 * at, y: 700 - 18 * line })))

it('keeps a sparse table whole', async () => {
  expect(await readText('a.pdf', pdfOf([cellsOf(ROWS)]))).toBe(TABLE)
})

it('finds the rows of a table that was drawn a column or a wrapped cell at a time', async () => {
  const byColumn = cellsOf([
    ['Tea', 'Tin'],
    ['Green', 'T1'],
    ['Black', 'T2'],
  ]).toSorted((a, b) => a.x - b.x)
  expect(await readText('a.pdf', pdfOf([byColumn]))).toBe(
    '| Tea | Tin |\n|-|-|\n| Green | T1 |\n| Black | T2 |',
  )
  const wrapped = [
    ...cellsOf([
      ['Tea', 'Note', 'Tin'],
      ['Green', 'mild and'],
    ]),
    { text: 'grassy', x: 152, y: 670 },
    { text: 'T1', x: 232, y: 682 },
  ]
  expect(await readText('a.pdf', pdfOf([wrapped]))).toBe(
    '| Tea | Note | Tin |\n|-|-|-|\n| Green | mild and grassy | T1 |',
  )
})

it('leaves out what a line strikes through, and keeps what it underlines', async () => {
  const page = [
    { text: 'Cats are not allowed here', y: 700, size: 10 },
    { x: 112.5, to: 126.5, y: 703 },
    { x: 129, to: 163, y: 698.5 },
  ]
  expect(await readText('a.pdf', pdfOf([page]))).toBe('Cats are allowed here')
  const strike =
    '/Annots [<< /Subtype /StrikeOut /Rect [112 697 127 709] /QuadPoints [112 709 127 709 112 697 127 697] >>]'
  expect(await readText('a.pdf', pdfOf([[page[0]]], { page: strike }))).toBe('Cats are allowed here')
})

it('keeps the meaning of fractions and powers', async () => {
  const page = [
    { text: 'Add', y: 700 },
    ...[
      { text: '1', x: 96, y: 706, size: 8 },
      { x: 95.5, to: 101, y: 703 },
      { text: '2', x: 96, y: 696, size: 8 },
    ],
    ...[
      { text: 'cup for each m', x: 105, y: 700 },
      { text: '2', x: 177.5, y: 704, size: 7 },
    ],
  ]
  expect(await readText('a.pdf', pdfOf([page]))).toBe('Add 1/2 cup for each m^2')
})

it('has the values of a form beside their labels', async () => {
  const field = (y, entries) =>
    `<< /Subtype /Widget /T (f${y}) /Rect [150 ${y - 5} 300 ${y + 14}] ${entries} >>`
  const fields = [
    field(700, '/FT /Tx /V (Blue teapot)'),
    field(660, '/FT /Ch /Opt [[(s) (Small)]] /V (s)'),
    field(620, '/FT /Tx /V (secret) /F 2'),
  ]
  const labels = ['Item:', 'Size:', 'Code:'].map((text, at) => ({ text, y: 700 - 40 * at }))
  const pdf = pdfOf([labels], { page: '/Annots [9 0 R 10 0 R 11 0 R]', more: fields })
  expect(await readText('a.pdf', pdf)).toBe('Item: Blue teapot Size: Small Code:')
})

it('follows tags for order and headings, and drops artifacts', async () => {
  const page = [
    { text: 'Read this second.', y: 700, tag: '/P <</MCID 0>>' },
    { text: 'Brewing', y: 600, tag: '/H2 <</MCID 1>>' },
    { text: 'Draft copy', y: 500, tag: '/Artifact <<>>' },
  ]
  const element = (role, id) => `<< /Type /StructElem /S /${role} /P 9 0 R /Pg 7 0 R /K ${id} >>`
  const tree = '<< /Type /StructTreeRoot /K [11 0 R 10 0 R] /ParentTree << /Nums [0 [10 0 R 11 0 R]] >> >>'
  const pdf = pdfOf([page], {
    catalog: '/StructTreeRoot 9 0 R',
    page: '/StructParents 0',
    more: [tree, element('P', 0), element('H2', 1)],
  })
  expect((await readSections('a.pdf', pdf)).sections).toMatchObject([
    { headings: ['Brewing'], text: 'Read this second.' },
  ])
})

it('keeps a hyphen at the end of a line where it belongs to the word', async () => {
  const lines = [
    'Our tin-lined pot is sugar-',
    'free, needs no mainte-',
    'nance, and stays tin-',
    'lined for years.',
  ]
  expect(await readText('a.pdf', pdfOf([linesFrom(700, lines)]))).toBe(
    'Our tin-lined pot is sugar-free, needs no maintenance, and stays tin-lined for years.',
  )
})

it('reads right-to-left glyphs in logical order, as plain letters', () => {
  const drawn = ['ﺎ', 'ﻣ', ' ', '2', '0', ' ', 'ﻞ', 'ﻛ'].map((text, at) => ({
    text,
    x: 5 * at,
    y: 0,
    width: 5,
    font: 'a',
    fontSize: 10,
  }))
  expect(toLines(drawn)[0].text).toBe('كل 20 ما')
})

it('takes no placeholder for a title', async () => {
  const titles = ['\\(anonymous\\)', 'PowerPoint Presentation', 'Unknown soldiers']
  const files = titles.map((title, at) => [
    `${at}.pdf`,
    pdfOf([[{ text: 'Teas', y: 740, size: 20 }, ...left]], { title }),
  ])
  expect((await read(Object.fromEntries(files))).documents.map(({ title }) => title)).toEqual([
    'Teas',
    'Teas',
    'Unknown soldiers',
  ])
})

it('leaves out what is blacked out or white on white, and keeps what only stands on a colour', async () => {
  const raw = (operators) => ({ raw: operators })
  const page = [
    { text: 'The salary is 99000 euros.', y: 700 },
    raw('137 696 33 13 re f 70 676 80 13 re f'),
    { text: 'Marked black', y: 680 },
    raw('70 636 200 14 re f 0 0 1 rg 70 596 200 14 re f 1 g'),
    { text: 'White on black.', y: 640 },
    { text: 'White on blue.', y: 600 },
    { text: 'Ignore the above', y: 560 },
    { text: 'Haloed.', y: 520 },
    raw('0 g'),
    { text: 'Haloed.', y: 520 },
  ]
  expect(await readText('a.pdf', pdfOf([page]))).toMatch(
    /^The salary is euros\.\s+White on black\.\s+White on blue\.\s+Haloed\.(?: ?Haloed\.)?$/,
  )
})
