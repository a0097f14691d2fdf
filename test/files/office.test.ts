import { strToU8, unzipSync, zipSync } from 'fflate'
import { describe, expect, it } from 'vitest'
import { docxOf, relationsOf, WORD_NAMESPACES, xlsxOf, zipOf } from '../harness/binary-files.ts'
import { read, readSections, readText } from './folders.ts'

const run = (text, look = '') => `<w:r><w:rPr>${look}</w:rPr><w:t xml:space="preserve">${text}</w:t></w:r>`
const term = (name, text) => `<m:${name}><m:r><m:t>${text}</m:t></m:r></m:${name}>`

describe('a Word document', () => {
  it('loses struck and hidden text, also where a style makes it so', async () => {
    const styles = `<w:style w:styleId="Gone"><w:rPr><w:vanish/></w:rPr></w:style><w:style w:styleId="Note"><w:basedOn w:val="Gone"/></w:style>`
    const body = `<w:p>${run('Cats are ')}${run('never ', '<w:dstrike/>')}${run('fed', '<w:strike w:val="0"/>')}${run(' A', '<w:rStyle w:val="Note"/>')}</w:p>
      <w:p><w:pPr><w:pStyle w:val="Note"/></w:pPr>${run('B')}${run('Daily.', '<w:vanish w:val="false"/>')}</w:p>`
    expect(await readText('a.docx', docxOf(body, {}, styles))).toBe('Cats are fed\n\nDaily.')
  })

  it("keeps a form's answers, and the Symbol font's Greek", async () => {
    const field = (data) =>
      `<w:r><w:fldChar w:fldCharType="begin"><w:ffData>${data}</w:ffData></w:fldChar></w:r><w:r><w:instrText>${data.includes('ddList') ? 'FORMDROPDOWN' : 'FORMCHECKBOX'}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>`
    const list =
      '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Basic"/><w:listEntry w:val="Premium"/></w:ddList>'
    const body = `<w:p>${field('<w:checkBox><w:default w:val="1"/></w:checkBox>')}${field(list)}${run(', 5 ')}${run('m', '<w:rFonts w:ascii="Symbol"/>')}${run('g')}</w:p>`
    expect(await readText('a.docx', docxOf(body))).toBe('☒ Premium, 5 μg')
  })

  it('keeps the meaning of equations and powers', async () => {
    const equation = `<m:oMath><m:f>${term('num', 'a+1')}${term('den', '2')}</m:f><m:r><m:t>+</m:t></m:r><m:sSup>${term('e', 'x')}${term('sup', 'n-1')}</m:sSup></m:oMath>`
    const raised = run('3', '<w:position w:val="8"/><w:sz w:val="14"/>')
    const body = `<w:p>${run('Take ')}${equation}${run(' of 10')}${raised}${run(' m')}${run('2', '<w:vertAlign w:val="superscript"/>')}</w:p>`
    expect(await readText('a.docx', docxOf(body))).toBe('Take (a+1)/2+x^(n-1) of 10^3 m^2')
  })

  it('has the numbers that Word shows', async () => {
    const level = (depth, format, text) =>
      `<w:lvl w:ilvl="${depth}"><w:start w:val="1"/><w:numFmt w:val="${format}"/><w:lvlText w:val="${text}"/></w:lvl>`
    const numbering = `<w:numbering ${WORD_NAMESPACES}><w:abstractNum w:abstractNumId="0">${level(0, 'upperRoman', 'Part %1')}${level(1, 'decimal', '%1.%2')}${level(2, 'lowerLetter', '(%3)')}</w:abstractNum>
      <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
      <w:num w:numId="2"><w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num></w:numbering>`
    const item = (depth, text, list = 1) =>
      `<w:p><w:pPr>${depth === 0 ? '<w:pStyle w:val="H1"/>' : ''}<w:numPr><w:ilvl w:val="${depth}"/><w:numId w:val="${list}"/></w:numPr></w:pPr>${run(text)}</w:p>`
    const body = [
      item(0, 'Rent'),
      item(1, 'Due'),
      item(2, 'x'),
      item(2, 'y'),
      item(1, 'Late'),
      item(2, 'z'),
      item(0, 'End', 2),
      item(1, 'Notice', 2),
    ]
    const { sections } = await readSections(
      'a.docx',
      docxOf(body.join(''), { 'word/numbering.xml': strToU8(numbering) }),
    )
    expect(sections).toMatchObject([
      { headings: ['Part I Rent'], text: 'I.1 Due\n\n(a) x\n\n(b) y\n\nI.2 Late\n\n(a) z' },
      { headings: ['Part IX End'], text: 'IX.1 Notice' },
    ])
  })
})

describe('a workbook', () => {
  const hidden = (row, more = '') => Object.assign(row, { attributes: `hidden="1" ${more}` })

  it('shows values as they are displayed, and lets filters compare them', async () => {
    const rows = [
      ['Price list'],
      ['Name', 'Price', 'Share', 'From', 'Zip', 'Sum', 'Note'],
      [
        ...['Kettle', { value: 1234.5, format: '#,##0.00 "€"' }, { value: 0.125, format: '0.0%' }],
        ...[{ value: 45356, format: 'dd/mm/yyyy' }, { value: 2134, format: '00000' }, 0.1 + 0.2],
        {
          runs: '<r><t>is </t></r><r><rPr><strike/></rPr><t>not </t></r><r><t>sold</t></r><rPh><t>x</t></rPh>',
        },
      ],
      ['Lid', 2, 3, null, null, 4, { struck: 'old' }],
    ]
    const { documents } = await read({ 'a.xlsx': xlsxOf({ Stock: { rows } }) })
    expect(documents).toMatchObject([
      {
        id: 'a.xlsx#Stock/1',
        text: 'name: Kettle\nprice: 1,234.50 €\nshare: 12.5%\nfrom: 05/03/2024\nzip: 02134\nsum: 0.3\nnote: is sold',
        metadata: { sheet: 'Stock', price: 1234.5, share: 0.125, from: '2024-03-05', zip: '02134' },
      },
      { text: 'name: Lid\nprice: 2\nshare: 3\nsum: 4' },
    ])
  })

  it('counts days from 1904 where it says so', async () => {
    const rows = [
      ['text', 'day'],
      ['A', { value: 43894.5, format: 'yyyy-mm-dd hh:mm' }],
    ]
    const { documents } = await read({ 'a.xlsx': xlsxOf({ S: { rows } }, '<workbookPr date1904="1"/>') })
    expect(documents[0].metadata.day).toBe('2024-03-05T12:00:00')
  })

  it('reads every sheet, with merged cells, and one that is no table as a whole', async () => {
    const book = xlsxOf({
      One: {
        rows: [
          ['id', 'text', 'room'],
          [1, 'Kettle', 'Kitchen'],
          [2, 'Pot'],
        ],
        after: '<mergeCell ref="C2:C3"/>',
      },
      Two: {
        rows: [
          ['id', 'text'],
          [1, 'Soap'],
        ],
      },
      Blank: { rows: [['id', 'text']] },
      Totals: {
        rows: [
          ['Net', 100],
          ['Tax', 20],
        ],
      },
    })
    expect((await read({ 'a.xlsx': book })).documents).toMatchObject([
      { id: '1' },
      { id: '2', metadata: { room: 'Kitchen' } },
      { id: 'a.xlsx#Two/1', text: 'Soap' },
      { title: 'Totals', text: '| Net | 100 |\n| - | - |\n| Tax | 20 |' },
    ])
  })

  it('tells apart the tables of one sheet, and a form from a table', async () => {
    const book = xlsxOf({
      Shop: {
        rows: [
          ['Product', 'Mon', 'Tue'],
          ['Tea', 'Sold out'],
          ['Pot', 3, 4],
          [],
          ['Pan', 'n/a', 'n/a'],
          ['Cup', 5, 6],
          [],
          ['Our staff'],
          ['Employee', 'Age'],
          ['Ann', 41],
        ],
        after: '<mergeCell ref="B2:C2"/>',
      },
      Order: {
        rows: [
          ['Customer', 'Acme'],
          ['City', 'Oslo'],
          ['Total', 20],
        ],
      },
    })
    const { documents } = await read({ 'a.xlsx': book })
    expect(documents.map(({ id }) => id.slice(7))).toEqual([
      'Shop/1',
      'Shop/2',
      'Shop/3',
      'Shop/4',
      'Shop (2)/1',
      'Order/1',
    ])
    expect(documents[0].metadata).toMatchObject({ mon: 'Sold out', tue: 'Sold out' })
    expect(documents[4].metadata).toEqual({ sheet: 'Shop', employee: 'Ann', age: 41 })
    expect(documents[5].text).toContain('| City | Oslo |')
  })

  it("follows a cell's link, names formulas with no result, and lifts no struck limit", async () => {
    const sheet = `<worksheet><sheetData>${[
      ['text', 'link', 'total'].map((name) => `<c t="str"><v>${name}</v></c>`).join(''),
      '<c t="str"><v>Tea</v></c><c t="str"><v>Open</v></c><c><f>1+1</f><v/></c>',
    ]
      .map((cells) => `<row>${cells}</row>`)
      .join('')}</sheetData><hyperlink ref="B2" r:id="r0"/></worksheet>`
    const linked = zipSync({
      ...unzipSync(xlsxOf({ S: { rows: [] } })),
      'xl/0.xml': strToU8(sheet),
      'xl/_rels/0.xml.rels': strToU8(relationsOf([['hyperlink', 'https://x.example/tea']])),
    })
    const struck = xlsxOf({
      S: {
        rows: [
          ['text', 'regions'],
          ['Pay', { struck: 'eu' }],
        ],
      },
    })
    expect(await read({ 'a.xlsx': linked, 'b.xlsx': struck })).toMatchObject({
      documents: [{ url: 'https://x.example/tea' }],
      warnings: [expect.stringContaining('no saved results')],
      refused: [expect.stringContaining('"regions" is struck out')],
    })
  })

  it('leaves out what is hidden, but not ids, regions or what is only folded or filtered', async () => {
    const header = ['id', 'regions', 'cost', 'text']
    const book = xlsxOf({
      Shown: {
        before: '<cols><col min="1" max="3" hidden="1"/></cols>',
        rows: [
          header,
          ['a', 'eu', 'secret', 'A'],
          hidden(['b', 'eu', 1, 'secret']),
          hidden(['c', 'eu', 1, 'C'], 'outlineLevel="1"'),
        ],
      },
      Filtered: {
        rows: [['id', 'text'], hidden(['d', 'D'])],
        after: '<autoFilter ref="A1:B2"><filterColumn/></autoFilter>',
      },
      Hidden: {
        rows: [
          ['id', 'text'],
          ['e', 'secret'],
        ],
        state: 'hidden',
      },
    })
    const { documents, ids, warnings } = await read({ 'a.xlsx': book })
    expect(ids).toEqual(['a', 'c', 'd'])
    expect(documents[0].regions).toEqual(['eu'])
    expect(JSON.stringify(documents)).not.toContain('secret')
    expect(warnings[0]).toContain('hidden')
  })
})

it('reads slides as pages, with their notes and without hidden ones', async () => {
  const shape = (role, runs) =>
    `<p:sp><p:nvSpPr><p:nvPr><p:ph type="${role}"/></p:nvPr></p:nvSpPr><p:txBody><a:p>${runs}</a:p></p:txBody></p:sp>`
  const text = (words, look = '') => `<a:r><a:rPr ${look}/><a:t>${words}</a:t></a:r>`
  const slide = (shapes, more = '') =>
    `<p:sld ${more}><p:cSld><p:spTree>${shapes}</p:spTree></p:cSld></p:sld>`
  const deck = zipOf({
    'ppt/presentation.xml': `<p:presentation><p:sldIdLst>${[2, 1, 0].map((at) => `<p:sldId id="9" r:id="r${at}"/>`).join('')}</p:sldIdLst></p:presentation>`,
    'ppt/_rels/presentation.xml.rels': relationsOf(['c', 'b', 'a'].map((name) => ['slide', `${name}.xml`])),
    'ppt/a.xml': slide(
      shape('body', text('Do ') + text('not ', 'strike="sngStrike"') + text('boil')) +
        shape('title', text('Tea')) +
        shape('sldNum', text('1')),
    ),
    'ppt/_rels/a.xml.rels': relationsOf([['notesSlide', 'n.xml']]),
    'ppt/n.xml': slide(shape('body', text('Smile.'))),
    'ppt/b.xml': slide(shape('body', text('Secret')), 'show="0"'),
    'ppt/c.xml': slide(shape('body', text('10') + text('3', 'baseline="30000"'))),
  })
  expect(await readSections('a.pptx', deck)).toMatchObject({
    title: 'Tea',
    sections: [
      { page: 1, text: 'Do boil\n\nNotes: Smile.' },
      { page: 3, headings: ['Slide 3'], text: '10^3' },
    ],
  })
})

it("reads a chart's figures as it shows them, and nothing that is off the slide", async () => {
  const points = (values) =>
    Object.entries(values)
      .map(([at, value]) => `<pt idx="${at}"><v>${value}</v></pt>`)
      .join('')
  const deck = zipOf({
    'ppt/presentation.xml': '<p><sldIdLst><sldId r:id="r0"/></sldIdLst><sldSz cx="100" cy="100"/></p>',
    'ppt/_rels/presentation.xml.rels': relationsOf([['slide', 'a.xml']]),
    'ppt/a.xml': `<sld><cSld><spTree><frame><graphic><graphicData><chart r:id="r0"/></graphicData></graphic></frame>
      <sp><xfrm><off x="120" y="0"/><ext cx="9" cy="9"/></xfrm><p><r><t>Parked</t></r></p></sp></spTree></cSld></sld>`,
    'ppt/_rels/a.xml.rels': relationsOf([['chart', 'c.xml']]),
    'ppt/c.xml': `<space><ser><tx>${points(['Churn'])}</tx><cat><lvl>${points(['Q3', 'Q4', 'Q1'])}</lvl><lvl>${points({ 0: 2023, 2: 2024 })}</lvl></cat>
      <val><formatCode>0%</formatCode>${points([0.12, 0.07, 0.1])}</val></ser></space>`,
  })
  const text = await readText('a.pptx', deck)
  expect(text).toMatch(/2023 Q3 \| 2023 Q4 \| 2024 Q1 \|\n.*\n\| Churn \| 12% \| 7% \| 10% \|$/)
})

it('reads a book in the order of its spine, and refuses one with DRM', async () => {
  const item = (name) => `<item id="${name}" href="${name}%20x.xhtml" media-type="application/xhtml+xml"/>`
  const parts = {
    'META-INF/container.xml': '<container><rootfile full-path="b/book.opf"/></container>',
    'b/book.opf': `<package><dc:title>Teas</dc:title>${item('a')}${item('b')}<itemref idref="b"/><itemref idref="a"/></package>`,
    'b/a x.xhtml': '<html><title/><h1>Black</h1><p>Hot.</p></html>',
    'b/b x.xhtml': '<html><h1>Green</h1><p>Warm.</p></html>',
  }
  expect(await readSections('a.epub', zipOf(parts))).toMatchObject({
    title: 'Teas',
    sections: [{ text: 'Warm.' }, { text: 'Hot.' }],
  })
  const locked = zipOf({ ...parts, 'META-INF/encryption.xml': '<e><CipherReference URI="b/a x.xhtml"/></e>' })
  const { refused } = await read({ 'a.epub': locked, 'b.pptx': zipOf(parts), 'c.xlsx': 'id,text' })
  expect(refused).toEqual(
    [/DRM/, /as a presentation/, /as a workbook/].map((cause) => expect.stringMatching(cause)),
  )
})
