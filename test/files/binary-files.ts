import { strToU8, zipSync } from 'fflate'

const SCAN = 'q 500 0 0 700 50 50 cm BI /W 2 /H 2 /BPC 8 /CS /G /F /AHx ID 00ff00ff> EI Q'

function drawn({ text, x = 72, y, size = 11, bold = false }) {
  return `BT /${bold ? 'B' : 'R'} ${size} Tf ${x} ${y} Td (${text.replace(/[\\()]/g, '\\$&')}) Tj ET`
}

/** A PDF. Each page is `'scan'` or a list of `{ text, y, x?, size?, bold? }`, in points from the bottom left. */
export function pdfOf(pages, { title = '', locked = false } = {}) {
  const font = (name) => `<< /Type /Font /Subtype /Type1 /BaseFont /${name} /Encoding /WinAnsiEncoding >>`
  const objects = [
    '<< /Type /Catalog /Pages 2 0 R >>',
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, at) => `${7 + 2 * at} 0 R`).join(' ')}] >>`,
    font('Helvetica'),
    font('Helvetica-Bold'),
    `<< /Title (${title}) >>`,
    `<< /Filter /Standard /V 1 /R 2 /P -4 /O <${'ab'.repeat(32)}> /U <${'cd'.repeat(32)}> >>`,
    ...pages.flatMap((page, at) => {
      const content = page === 'scan' ? SCAN : page.map(drawn).join('\n')
      const resources = '/Resources << /Font << /R 3 0 R /B 4 0 R >> >>'
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] ${resources} /Contents ${8 + 2 * at} 0 R >>`,
        `<< /Length ${content.length} >>\nstream\n${content}\nendstream`,
      ]
    }),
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

export function docxOf(bodyXml, otherParts = {}) {
  const namespace = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
  const styles = Object.entries({ Title: 'Title', H1: 'heading 1', H2: 'heading 2' }).map(
    ([id, name]) => `<w:style w:type="paragraph" w:styleId="${id}"><w:name w:val="${name}"/></w:style>`,
  )
  return zipSync(
    {
      'word/document.xml': strToU8(`<w:document ${namespace}><w:body>${bodyXml}</w:body></w:document>`),
      'word/styles.xml': strToU8(`<w:styles ${namespace}>${styles.join('')}</w:styles>`),
      ...otherParts,
    },
    { level: 0 },
  )
}
