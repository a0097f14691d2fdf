import { strToU8, zipSync } from 'fflate'

const SCAN = 'q 500 0 0 700 50 50 cm BI /W 2 /H 2 /BPC 8 /CS /G /F /AHx ID 00ff00ff> EI Q'

function drawn({
  raw = undefined,
  text,
  x = 72,
  y,
  size = 11,
  bold = false,
  to = undefined,
  tag = undefined,
}) {
  if (raw !== undefined) return raw
  if (to !== undefined) return `${x} ${y} m ${to} ${y} l S`
  const shown = `BT /${bold ? 'B' : 'R'} ${size} Tf ${x} ${y} Td (${text.replace(/[\\()]/g, '\\$&')}) Tj ET`
  return tag === undefined ? shown : `${tag} BDC ${shown} EMC`
}

/**
 * A PDF. Each page is `'scan'` or a list of texts, `{ text, y, x?, size?, bold? }`, rules, `{ x, to, y }`, and `{ raw }` operators, in points
 * from the bottom left. `catalog` and `page` are more entries, and `more` are objects after the pages'.
 */
export function pdfOf(
  pages,
  { title = '', locked = false, catalog = '', page: entries = '', more = [] } = {},
) {
  const font = (name) => `<< /Type /Font /Subtype /Type1 /BaseFont /${name} /Encoding /WinAnsiEncoding >>`
  const objects = [
    `<< /Type /Catalog /Pages 2 0 R ${catalog} >>`,
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, at) => `${7 + 2 * at} 0 R`).join(' ')}] >>`,
    font('Helvetica'),
    font('Helvetica-Bold'),
    `<< /Title (${title}) >>`,
    `<< /Filter /Standard /V 1 /R 2 /P -4 /O <${'ab'.repeat(32)}> /U <${'cd'.repeat(32)}> >>`,
    ...pages.flatMap((page, at) => {
      const content = page === 'scan' ? SCAN : page.map(drawn).join('\n')
      const resources = '/Resources << /Font << /R 3 0 R /B 4 0 R >> >>'
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] ${resources} ${entries} /Contents ${8 + 2 * at} 0 R >>`,
        `<< /Length ${content.length} >>\nstream\n${content}\nendstream`,
      ]
    }),
    ...more,
  ]
  let body = '%PDF-1.4\n'
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`
  for (const [at, object] of objects.entries()) {
    table += `${String(body.length).padStart(10, '0')} 00000 n \n`
    body += `${at + 1} 0 obj\n${object}\nendobj\n`
  }
  const lock = locked ? '/Encrypt 6 0 R /ID [<01> <01>]' : ''
  const trailer = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R /Info 5 0 R ${lock} >>`
  return Buffer.from(`${body}${table}${trailer}\nstartxref\n${body.length}\n%%EOF\n`, 'latin1')
}

/** Consecutive lines of a PDF's paragraph, from `y` down. */
export function linesFrom(y, texts, more = {}) {
  return texts.map((text, at) => ({ text, y: y - 13 * at, ...more }))
}

export function wordParagraph(text, style) {
  const properties = style ? `<w:pPr><w:pStyle w:val="${style}"/></w:pPr>` : ''
  return `<w:p>${properties}<w:r><w:t xml:space="preserve">${text}</w:t></w:r></w:p>`
}

export function wordTable(rows) {
  const row = (cells) => `<w:tr>${cells.map((cell) => `<w:tc>${wordParagraph(cell)}</w:tc>`).join('')}</w:tr>`
  return `<w:tbl>${rows.map(row).join('')}</w:tbl>`
}

export const WORD_NAMESPACES =
  'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" ' +
  'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'

export function docxOf(bodyXml, otherParts = {}, moreStyles = '') {
  const namespace = WORD_NAMESPACES
  const styles = Object.entries({ Title: 'Title', H1: 'heading 1', H2: 'heading 2' }).map(
    ([id, name]) => `<w:style w:type="paragraph" w:styleId="${id}"><w:name w:val="${name}"/></w:style>`,
  )
  return zipSync(
    {
      'word/document.xml': strToU8(`<w:document ${namespace}><w:body>${bodyXml}</w:body></w:document>`),
      'word/styles.xml': strToU8(`<w:styles ${namespace}>${styles.join('')}${moreStyles}</w:styles>`),
      ...otherParts,
    },
    { level: 0 },
  )
}

export function zipOf(parts) {
  return zipSync(
    Object.fromEntries(Object.entries(parts).map(([name, text]) => [name, strToU8(String(text))])),
  )
}

/** `targets` are `[type, target]`, and get the ids r0, r1 and so on. */
export function relationsOf(targets) {
  const all = targets.map(
    ([type, target], at) => `<Relationship Id="r${at}" Type="x/${type}" Target="${target}"/>`,
  )
  return `<Relationships>${all.join('')}</Relationships>`
}

/**
 * A sheet is `{ rows, state?, before?, after? }`. A cell is a string, a number, `{ value, format }`, `{ runs }` with
 * the XML of rich text, `{ struck }` or null. A row may have `attributes`.
 */
export function xlsxOf(sheets, workbookXml = '') {
  const strings = []
  const formats = []
  function cellXml(cell, column, row) {
    if (cell === null) return ''
    const place = `r="${String.fromCharCode(65 + column)}${row + 1}"`
    if (typeof cell === 'number') return `<c ${place}><v>${cell}</v></c>`
    if (cell.format) return `<c ${place} s="${formats.push(cell.format) + 1}"><v>${cell.value}</v></c>`
    if (cell.struck) return `<c ${place} s="1" t="inlineStr"><is><t>${cell.struck}</t></is></c>`
    return `<c ${place} t="s"><v>${strings.push(`<si>${cell.runs ?? `<t>${cell}</t>`}</si>`) - 1}</v></c>`
  }
  const parts = Object.values(sheets).map(({ rows, before = '', after = '' }, at) => {
    const xml = rows.map(
      (row, line) =>
        `<row r="${line + 1}" ${row.attributes ?? ''}>${row.map((cell, column) => cellXml(cell, column, line)).join('')}</row>`,
    )
    return [`xl/${at}.xml`, `<worksheet>${before}<sheetData>${xml.join('')}</sheetData>${after}</worksheet>`]
  })
  const listed = Object.entries(sheets).map(
    ([name, { state = 'visible' }], at) => `<sheet name="${name}" state="${state}" r:id="r${at + 2}"/>`,
  )
  const codes = formats.map((code, at) => `<numFmt numFmtId="${200 + at}" formatCode='${code}'/>`)
  const styles = formats.map((_, at) => `<xf numFmtId="${200 + at}"/>`)
  return zipOf({
    ...Object.fromEntries(parts),
    'xl/workbook.xml': `<workbook>${workbookXml}<sheets>${listed.join('')}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': relationsOf([
      ['styles', 'styles.xml'],
      ['sharedStrings', 'strings.xml'],
      ...parts.map(([name]) => ['worksheet', `/${name}`]),
    ]),
    'xl/strings.xml': `<sst>${strings.join('')}</sst>`,
    'xl/styles.xml': `<styleSheet><numFmts>${codes.join('')}</numFmts><fonts><font/><font><strike/></font></fonts><cellXfs><xf/><xf fontId="1"/>${styles.join('')}</cellXfs></styleSheet>`,
  })
}
