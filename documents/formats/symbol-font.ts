import { codePoint } from 'dingbat-to-unicode'

const SYMBOL_FONT = /^(?:[A-Z]{6}\+)?(?:Open|Standard)?Symbol(?:MT|sPS|sL)?$/
const STAND_IN = /[A-Za-z\uf020-\uf0ff]/g

/** The Symbol font draws Greek where others draw Latin, so a file that shows "5 µg" may store "5 mg". */
export function asDrawnIn(font: string | undefined, text: string): string {
  if (!SYMBOL_FONT.test(font ?? '')) return text
  return text.replace(
    STAND_IN,
    (letter) => codePoint('Symbol', letter.charCodeAt(0) & 0xff)?.string ?? letter,
  )
}
