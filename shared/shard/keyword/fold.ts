/** Accents, Hebrew and Arabic vowel points, and invisible characters. The marks of Indic scripts and kana are spelling, and stay. */
const IGNORED =
  /[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff]|[\u0591-\u05c7\u064b-\u065f\u0670]|\u0640|\p{Default_Ignorable_Code_Point}/gu

/** Letters that Unicode does not decompose, and the dashes that stand for a hyphen. */
const PLAIN_SPELLINGS: Record<string, string> = {
  ß: 'ss',
  æ: 'ae',
  œ: 'oe',
  þ: 'th',
  ø: 'o',
  ł: 'l',
  đ: 'd',
  ð: 'd',
  ħ: 'h',
  ı: 'i',
  ς: 'σ',
  '\u2010': '-',
}
const RESPELT = new RegExp(`[${Object.keys(PLAIN_SPELLINGS).join('')}]`, 'g')
/** 10² is not 102, nor 1½ eleven halves. */
const DIGIT_BEFORE_SMALL_DIGITS = /\d(?=[²³¹⁰-⁹₀-₉¼-¾⅐-⅞])/g
const NOT_ASCII = /[^ -~]/

/** Removes differences of case, accent, width and composition. */
export function fold(text: string): string {
  if (!NOT_ASCII.test(text)) return text.toLowerCase()
  return text
    .replace(DIGIT_BEFORE_SMALL_DIGITS, '$&^')
    .normalize('NFKD')
    .toLowerCase()
    .replace(IGNORED, '')
    .replace(RESPELT, (letter) => PLAIN_SPELLINGS[letter])
    .normalize('NFC')
}
