import { Parser } from 'htmlparser2'
import { dateFromSerial, format, isDateFormat } from 'numfmt'
import type { JsonValue } from '../../../shared/wire/filter.ts'
import { needsQuotes } from '../../../shared/wire/numbers.ts'
import { SCRIPT_END, SCRIPT_MARKS, spellScripts } from '../../chunking/math.ts'
import { attribute, child, children, descendants, isOn, isTrue, localName } from '../xml.ts'
import type { Archive } from './archive.ts'

const SLICE_BYTES = 256 * 1024
const DAYS_1900_TO_1904 = 1462

/** The formats that a workbook names only by number. Dates follow the reader's locale, so ISO 8601 stands in. */
const BUILT_IN_FORMATS: Record<string, string> = {
  ...Object.fromEntries(
    ['General', '0', '0.00', '#,##0', '#,##0.00', '#,##0', '#,##0', '#,##0.00', '#,##0.00'].entries(),
  ),
  ...{
    9: '0%',
    10: '0.00%',
    11: '0.00E+00',
    12: '# ?/?',
    13: '# ??/??',
    15: 'd-mmm-yy',
    16: 'd-mmm',
    17: 'mmm-yy',
  },
  ...{ 18: 'h:mm AM/PM', 19: 'h:mm:ss AM/PM', 20: 'h:mm', 21: 'h:mm:ss', 22: 'yyyy-mm-dd h:mm' },
  ...{ 37: '#,##0;(#,##0)', 38: '#,##0;(#,##0)', 39: '#,##0.00;(#,##0.00)', 40: '#,##0.00;(#,##0.00)' },
  ...{ 45: 'mm:ss', 46: '[h]:mm:ss', 47: 'mm:ss.0', 48: '##0.0E+0' },
  ...Object.fromEntries([14, 27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58].map((id) => [id, 'yyyy-mm-dd'])),
}

export interface XmlListener {
  open(name: string, attributes: Record<string, string | undefined>): void
  text(text: string): void
  close(name: string): void
}

/** For parts too large for a tree. It yields after each slice, so that the caller can pass on what it has. */
export function* streamXml(bytes: Buffer, listener: XmlListener): Generator<void> {
  const parser = new Parser(
    {
      onopentag: (name, attributes) => listener.open(localName(name), attributes),
      ontext: (text) => listener.text(text),
      onclosetag: (name) => listener.close(localName(name)),
    },
    { xmlMode: true },
  )
  const decoder = new TextDecoder()
  for (let from = 0; from < bytes.length; from += SLICE_BYTES)
    yield parser.write(decoder.decode(bytes.subarray(from, from + SLICE_BYTES), { stream: true }))
}

/** A cell's text. A run with a font of its own is struck out or not whatever the cell's font says. */
export type CellText = string | { text: string; isStruck?: boolean }[]

/** Gathers the runs of one string. */
export class RunReader implements XmlListener {
  #runs: Exclude<CellText, string> = []
  #look: { isStruck?: boolean; mark?: string } = {}
  #text: string | undefined
  #inPronunciation = false

  open(name: string, { val }: Record<string, string | undefined>): void {
    if (name === 'r') this.#look = {}
    else if (name === 'rPr') this.#look.isStruck = false
    else if (name === 'strike') this.#look.isStruck = isTrue(val ?? '1')
    else if (name === 'vertAlign') this.#look.mark = SCRIPT_MARKS[val?.slice(0, 3) ?? '']
    else if (name === 'rPh') this.#inPronunciation = true
    else if (name === 't' && !this.#inPronunciation) this.#text = ''
  }

  text(text: string): void {
    if (this.#text !== undefined) this.#text += text
  }

  close(name: string): void {
    if (name === 'rPh') this.#inPronunciation = false
    if (name !== 't' || this.#text === undefined) return
    const { isStruck, mark } = this.#look
    const text = this.#text.replace(/_x([\da-f]{4})_/gi, (_, code) =>
      String.fromCharCode(Number.parseInt(code, 16)),
    )
    this.#runs.push({ text: mark ? mark + text + SCRIPT_END : text, isStruck })
    this.#text = undefined
  }

  take(): CellText {
    const runs = this.#runs
    this.#runs = []
    this.#look = {}
    return runs.length === 1 && runs[0].isStruck === undefined ? runs[0].text : runs
  }
}

export interface Cell {
  shown: string
  /** Absent for text. */
  value?: JsonValue
  /** Whether some of its text was left out as struck. */
  isStruck?: boolean
}

function isoOf(serial: number): string {
  const [year, month, ...rest] = dateFromSerial(serial)
  const iso = new Date(Date.UTC(year, month - 1, ...rest)).toISOString().slice(0, 19)
  return iso.replace('T00:00:00', '')
}

/** Turns what a workbook stores into what its cells show. */
export class CellReader {
  readonly #strings: CellText[] = []
  readonly #styles: { pattern: string; isDate: boolean; isStruck: boolean }[]
  readonly #epochDays: number

  constructor(archive: Archive, workbook: string) {
    const [styles] = children(archive.xml(archive.related(workbook, 'styles')))
    const own = new Map(
      children(child(styles, 'numFmts')).map((each) => [
        attribute(each, 'numFmtId'),
        attribute(each, 'formatCode'),
      ]),
    )
    const fonts = children(child(styles, 'fonts'))
    this.#styles = children(child(styles, 'cellXfs')).map((style) => {
      const id = attribute(style, 'numFmtId') ?? '0'
      const pattern = own.get(id) ?? BUILT_IN_FORMATS[id] ?? 'General'
      const isStruck = isOn(child(fonts[Number(attribute(style, 'fontId'))], 'strike')) === true
      return { pattern, isDate: isDateFormat(pattern), isStruck }
    })
    const is1904 = isTrue(attribute(descendants(archive.xml(workbook), 'workbookPr')[0], 'date1904'))
    this.#epochDays = is1904 ? DAYS_1900_TO_1904 : 0

    const stringsPart = archive.related(workbook, 'sharedStrings')
    if (stringsPart === undefined) return
    const runs = new RunReader()
    const listener: XmlListener = {
      open: (name, attributes) => runs.open(name, attributes),
      text: (text) => runs.text(text),
      close: (name) => (name === 'si' ? this.#strings.push(runs.take()) : runs.close(name)),
    }
    for (const _slice of streamXml(archive.bytes(stringsPart), listener));
  }

  /** `type` and `style` are the cell's attributes; `stored` is its value or, for an inline string, its text. */
  read(type: string, style: number, stored: CellText): Cell {
    const { pattern = 'General', isDate = false, isStruck = false } = this.#styles[style] ?? {}
    const text = type === 's' && stored !== '' ? (this.#strings[Number(stored)] ?? '') : stored
    if (typeof text !== 'string') {
      const kept = text.filter((run) => !(run.isStruck ?? isStruck))
      return {
        shown: spellScripts(kept.map((run) => run.text).join('')),
        isStruck: kept.length < text.length,
      }
    }
    if (isStruck || text === '') return { shown: '', isStruck: text !== '' }
    if (type === 'b') return { shown: isTrue(text) ? 'TRUE' : 'FALSE', value: isTrue(text) }
    if (type !== 'n' || !Number.isFinite(Number(text))) return { shown: text }
    return this.#readNumber(text, pattern, isDate)
  }

  #readNumber(digits: string, pattern: string, isDate: boolean): Cell {
    // Excel keeps 15 digits, and shows 0.1 + 0.2 as 0.3.
    const number = /^-?\d+$/.test(digits) ? Number(digits) : Number(Number(digits).toPrecision(15))
    const isDay =
      isDate && /[dy]/i.test(pattern.replace(/"[^"]*"|\[[^\]]*\]/g, '')) && number >= 0 && number < 2_958_466
    if (needsQuotes(digits)) return { shown: digits, value: digits }
    // "General" would show a long id as 1.23457E+11.
    if (/^(?:general|@)$/i.test(pattern)) return { shown: String(number), value: number }
    const serial = isDay ? number + this.#epochDays : number
    const shown = format(pattern, serial, { throws: false, nbsp: false, invalid: String(number) }).trim()
    if (isDay) return { shown, value: isoOf(serial) }
    // A time of day, a postcode or a telephone number is known by its look. The format ;;; hides a cell.
    const isCode = /^00+$/.test(pattern) || /0\\?[-)]/.test(pattern.split(';')[0].replace(/_./g, ''))
    return { shown, value: isDate || isCode || shown === '' ? shown : number }
  }
}
