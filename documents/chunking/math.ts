/** Formulas on one line, as people type them. Without the signs, 10³ would be 103 and ½ would be 12. */

function grouped(part: string): string {
  const text = part.trim()
  return /^[-+−]?(?:\d+(?:[.,]\d+)?|\p{L}+|.|\([^()]*\))$/u.test(text) ? text : `(${text})`
}

/** A space comes first, or the 1 of 1½ would join the numerator. */
export function fraction(numerator: string, denominator: string): string {
  return ` ${grouped(numerator)}/${grouped(denominator)} `
}

export function withScripts(base: string, below = '', above = ''): string {
  const script = (sign: string, text: string): string => (text.trim() === '' ? '' : sign + grouped(text))
  return `${base.trim() === '' ? '' : grouped(base)}${script('_', below)}${script('^', above)} `
}

export function root(radicand: string, degree = ''): string {
  return degree.trim() === '' ? `√${grouped(radicand)} ` : `${grouped(radicand)}^(1/${grouped(degree)}) `
}

/** Takes out the spaces that `fraction` and the others add, where an operator already parts two terms. */
export function tidyFormula(formula: string): string {
  return formula
    .replace(/[\u2061-\u2064]/g, ' ')
    .replace(/\s+/g, ' ')
    .replace(/ ?([=+×·−<>≤≥±]) ?|(\() | ([),;])/g, '$1$2$3')
    .trim()
}

/** Noncharacters, which no text holds. They stand for `sup` and `sub` tags until the text around them is known. */
export const SCRIPT_MARKS: Record<string, string | undefined> = Object.assign(Object.create(null), {
  sup: '\ufdd0',
  sub: '\ufdd1',
})
export const SCRIPT_END = '\ufdd2'
/** Opens a raised text that is a link to a footnote. */
export const NOTE_MARK = '\ufdd6'

const SCRIPT_TEXT = '([^\ufdd0-\ufdd2]{0,200})\ufdd2'
const SCRIPT_FRACTION = new RegExp(`\ufdd0${SCRIPT_TEXT} ?[/⁄] ?\ufdd1${SCRIPT_TEXT}`, 'g')
const SCRIPT = new RegExp(`([\ufdd0\ufdd1])${SCRIPT_TEXT}`, 'g')
const NOTE = /\ufdd0\ufdd6\[?([^\]\ufdd0-\ufdd2]{0,200})\]?\ufdd2/g
const CENTS = /(\p{Sc} ?[\d,]{1,20})\.?\ufdd0(\d\d)\ufdd2/gu
const ANY_MARK = /[\ufdd0-\ufdd2\ufdd6]/g
/** Ordinals, trademarks and references read rightly on the line. */
const NO_EXPONENT = /^\s*(?:(?:st|nd|rd|th|ème|ère|er|re|e|TM|SM|[^\p{L}\p{N}+−-]*)\s*$|\[)/u

export function spellScripts(marked: string): string {
  if (marked.search(ANY_MARK) < 0) return marked
  return marked
    .replace(NOTE, '[$1]')
    .replace(CENTS, '$1.$2')
    .replace(SCRIPT_FRACTION, (_, above, below) => fraction(above, below).trimEnd())
    .replace(SCRIPT, (whole: string, mark: string, script: string, at: number, text: string) => {
      const before = text[at - 1] ?? ' '
      const gap = /\d/.test(text[at + whole.length] ?? '') || script.endsWith(' ') ? ' ' : ''
      if (/\s/.test(before) || NO_EXPONENT.test(script)) return script + gap
      if (mark === SCRIPT_MARKS.sup) return `^${grouped(script)}${gap}`
      // H₂O is searched for as H2O.
      return (/^\d+$/.test(script) && !/\d/.test(before) ? script : `_${grouped(script)}`) + gap
    })
    .replace(ANY_MARK, '')
}
