import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { read } from './folders.ts'

const readCsv = (text, options) => read({ 'a.csv': text }, options)

const CLEAN = 'id,title,text,price\nk,Kettle,"Descale it, often.",12.5\nb,Bike,Oil the chain.,1200\n'

it('makes a document of each row, with the other columns as metadata', async () => {
  expect((await readCsv(CLEAN)).documents).toEqual([
    { id: 'k', title: 'Kettle', format: 'text', text: 'Descale it, often.', metadata: { price: 12.5 } },
    { id: 'b', title: 'Bike', format: 'text', text: 'Oil the chain.', metadata: { price: 1200 } },
  ])
})

it('keeps a quoted cell with a comma and a line break whole, under a BOM and CRLF', async () => {
  const { documents } = await readCsv('\ufeffid,text\r\na,"One, two\r\nthree"\r\n')
  expect(documents).toEqual([{ id: 'a', format: 'text', text: 'One, two\nthree' }])
})

it.each(
  Object.entries({
    semicolons: 'id;title;text;price\nk;Kettle;Descale it, often.;12,5\nb;Bike;Oil the chain.;1.200\n',
    tabs: 'id\ttitle\ttext\tprice\nk\tKettle\tDescale it, often.\t12,5\nb\tBike\tOil the chain.\t1 200\n',
    "Excel's sep line": `sep=,\n${CLEAN}`,
    'a title above the header': `Stock list\nExported in March, by the shop\n\n${CLEAN}`,
    'a title padded with commas': `Stock list,,,\n,,,\n${CLEAN}`,
    'empty rows': CLEAN.replaceAll('\n', '\n\n,,,\n'),
    'upper-case headers': CLEAN.replace(/.*/, 'ID,TITLE,TEXT,PRICE'),
    'spaces after commas': CLEAN.replace(/,(?! )/g, ', '),
    'an empty last column': CLEAN.replaceAll('\n', ',\n'),
    'the header repeated': CLEAN.replace('b,Bike', 'id,title,text,price\nb,Bike'),
    'a Markdown fence': `\`\`\`csv\n${CLEAN}\`\`\`\n`,
    'thousands marked': CLEAN.replace('1200', '"1,200"'),
    'an exponent': CLEAN.replace('12.5', '1.25E+01'),
    'full-width digits': CLEAN.replace('12.5', '１２．５'),
  }),
)('reads the same with %s', async (_, text) => {
  expect(await readCsv(text)).toEqual(await readCsv(CLEAN))
})

it('returns any cells that were quoted, whatever the delimiter', async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab ,;|\t\n"é茶') }).map((text) => `x${text}x`)
  const tables = fc.asyncProperty(
    fc.array(fc.tuple(cell, cell), { minLength: 1, maxLength: 5 }),
    fc.constantFrom(',', ';', '\t', '|'),
    async (rows, delimiter) => {
      const quoted = rows.map((row) => row.map((text) => `"${text.replaceAll('"', '""')}"`))
      const { documents } = await readCsv(
        [['text', 'note'], ...quoted].map((row) => row.join(delimiter)).join('\r\n'),
      )
      expect(documents.map(({ text, metadata }) => [text, metadata.note])).toEqual(rows)
    },
  )
  await fc.assert(tables, { seed: 7, numRuns: 60 })
})

it('describes a row of figures by its columns, and calls it by its first label', async () => {
  const { documents } = await readCsv('Rank,State,Deaths\n1,Ohio,14.1\n')
  expect(documents).toMatchObject([
    { id: 'a.csv#1', title: 'Ohio', text: 'rank: 1\nstate: Ohio\ndeaths: 14.1' },
  ])
})

it('takes the columns that flags name, in any case', async () => {
  const columns = { id: 'SKU', title: 'item', text: ['Care', 'notes'], url: 'page', metadata: ['bay'] }
  const csv = 'sku,Item,care,notes,page,bay,cost\n7,Pan,Dry it.,Oil it.,https://example.com/pan,4,9\n'
  expect((await readCsv(csv, { columns })).documents).toEqual([
    {
      id: '7',
      title: 'Pan',
      url: 'https://example.com/pan',
      format: 'text',
      text: 'Dry it.\n\nOil it.',
      metadata: { bay: 4 },
    },
  ])
})

it('reads commas in a single column, and quotes in unquoted TSV, as text', async () => {
  const { documents } = await read({
    'a.csv': 'text\nOne, two\nThree, four\n',
    'b.tsv': 'id\ttext\na\t"Tea is good\nb\tA 5" nail\n',
  })
  expect(documents.map(({ text }) => text)).toEqual(['One, two', 'Three, four', '"Tea is good', 'A 5" nail'])
})

describe('metadata', () => {
  const valuesOf = async (delimiter, cells) => {
    const result = await readCsv(
      ['text', ...cells].map((cell, at) => `${at ? `x${delimiter}${cell}` : `text${delimiter}n`}\n`).join(''),
    )
    return { values: result.documents.map(({ metadata }) => metadata.n), warnings: result.warnings }
  }

  it.each([
    [
      ['02134', '90210'],
      ['02134', '90210'],
    ],
    [
      ['12E5', '1234567890123456789', '$4', '1.2.3'],
      ['12E5', '1234567890123456789', '$4', '1.2.3'],
    ],
    [
      ['TRUE', '-3', '1.200', 'n/a'],
      [true, -3, 1.2, 'n/a'],
    ],
    [
      ['"$1,234.50"', '-$3', '($2.50)', '7'],
      [1234.5, -3, -2.5, 7],
    ],
    [
      ['"1.234,50 €"', '"3,00 €"'],
      [1234.5, 3],
    ],
    [
      ['12.5%', '1.1 %'],
      [0.125, 0.011],
    ],
  ])('of %j is %j', async (cells, values) => {
    expect(await valuesOf(',', cells)).toEqual({ values, warnings: [] })
  })

  it.each([
    [
      ['4', '5', '#DIV/0!'],
      [4, 5, '#DIV/0!'],
    ],
    [
      ['$4', '€5'],
      ['$4', '€5'],
    ],
    [
      ['US$4', 'A$5'],
      ['US$4', 'A$5'],
    ],
  ])('of %j is %j, with a warning', async (cells, values) => {
    const result = await valuesOf(',', cells)
    expect(result.values).toEqual(values)
    expect(result.warnings[0]).toContain('in "n" cannot be compared')
  })

  it.each([
    ['id,text\n1.0,A', ['ids such as 1.0 are kept as written']],
    ['id,text\n1.0,A\n1.1,B', []],
    ['text,released\nA,45376', ['45376 in "released" is read as a number']],
    ['text,price\nA,45376', []],
  ])('of %j is suspected of a lost format: %j', async (csv, causes) => {
    expect((await readCsv(csv)).warnings).toEqual(causes.map((cause) => expect.stringContaining(cause)))
  })

  it('stays text, with a warning, where a mark could be for decimals or for thousands', async () => {
    const { values, warnings } = await valuesOf(';', ['7', '1.200'])
    expect(values).toEqual([7, '1.200'])
    expect(warnings).toEqual([expect.stringContaining('1.200 in "n" may mark decimals or thousands')])
  })
})

describe('a fault', () => {
  it.each([
    ['id,text,text\na,b,c\n', {}, 'the column "text" appears twice'],
    ['a,Kettle,12\nb,Bike,7\n', {}, 'line 1 should name the columns'],
    [CLEAN, { columns: { text: ['body'] } }, 'no column "body", only id, title, text, price'],
  ])('in the header refuses the file: %j', async (csv, options, cause) => {
    expect(await readCsv(csv, options)).toMatchObject({ ids: [], refused: [expect.stringContaining(cause)] })
  })

  it('in a row names the line, and the other rows go on', async () => {
    const { ids, refused } = await readCsv('id,text\na,"One\nmore"\nb,Two, three\n,Four\na,Five\nc,\nd,Six\n')
    expect(ids).toEqual(['a', 'd'])
    expect(refused).toEqual([
      'a.csv, line 4: it has 3 cells but the header has 2; put quotes around a cell that holds ","',
      'a.csv, line 5: its "id" is empty',
      'a.csv, line 6: its id "a" is already that of an earlier record',
      'a.csv, line 7: its "text" is empty',
    ])
  })

  it('in quoting that joins two rows is pointed out', async () => {
    const { warnings } = await readCsv('id,text\na,"Tea is good\nb,A 5" nail\n')
    expect(warnings).toEqual(['a.csv, line 2: a stray quote may have joined several rows into one'])
  })

  it('in quoting keeps the rows before it', async () => {
    expect(await readCsv('id,text\na,One\nb,"Two\nc,Three\n')).toMatchObject({
      ids: ['a'],
      refused: [expect.stringContaining('after line 2 opens a quote that is never closed')],
    })
  })
})

it.each(['Item,,Details,', 'Item,Item,Details,Details'])(
  'finds the header under the row of groups %s',
  async (groups) => {
    const table = 'id,title,text,price\nk,Kettle,Descale it.,12.5\nb,Bike,Oil the chain.,1200\n'
    const { documents, ids } = await read({ 'a.csv': `${groups}\n${table}` })
    expect(ids).toEqual(['k', 'b'])
    expect(documents).toEqual((await read({ 'a.csv': table })).documents)
  },
)
