import { isStopWord as isEnglishStopWord } from './english.ts'
import { fold } from './fold.ts'
import { LANGUAGE_RULES } from './language-table.ts'

export const ENGLISH = 'en'
/** Not English, and with no rules of its own here. */
export const OTHER = 'und'

const SAMPLE_CHARS = 1000
const WORD = /[\p{L}\p{M}]+/gu
const NOT_ASCII = /[^\0-~]/
const SCRIPTS = [...new Set(Object.values(LANGUAGE_RULES).map(({ script }) => script))].map(
  (name) => [name, new RegExp(`^\\p{sc=${name}}`, 'u')] as const,
)
/** Prose has about 40% stop words, and code or a table in English has a few stray ones of other languages. */
const STOP_SHARE_MIN = 0.12
const CACHED_STEMS_MAX = 8192

let holders: Map<string, string[]> | undefined
const stems = new Map<string, string>()

/** The languages in which a word in lower case is a stop word. */
function stopLanguagesOf(word: string): readonly string[] {
  if (holders === undefined) {
    holders = new Map()
    for (const [language, { stopWords }] of Object.entries(LANGUAGE_RULES)) {
      for (const stop of new Set(stopWords)) holders.set(stop, [...(holders.get(stop) ?? []), language])
    }
  }
  return holders.get(word) ?? []
}

export function isStopWordIn(language: string, word: string): boolean {
  return language !== ENGLISH && stopLanguagesOf(word.toLowerCase()).includes(language)
}

/** Undefined for a script with no stemmer. */
function scriptOf(word: string): string | undefined {
  return word.charCodeAt(0) < 128 ? 'Latin' : SCRIPTS.find(([, letter]) => letter.test(word))?.[0]
}

function firstLanguageOf(script: string | undefined): string {
  if (script === 'Latin') return ENGLISH
  return Object.keys(LANGUAGE_RULES).find((code) => LANGUAGE_RULES[code].script === script) ?? OTHER
}

/** The language whose rules apply to a word: the text's own, unless the word is in another script. */
export function languageOfWord(word: string, language: string): string {
  const script = scriptOf(word)
  return LANGUAGE_RULES[language]?.script === script ? language : firstLanguageOf(script)
}

/** The code for a tag such as `pt-BR`, or undefined if it is none. */
export function languageOfTag(tag: unknown): string | undefined {
  const code = typeof tag === 'string' ? /^([a-z]{2})(?:[-_]|$)/i.exec(tag)?.[1].toLowerCase() : undefined
  if (code === 'nb' || code === 'nn') return 'no'
  return code === undefined || code === ENGLISH || Object.hasOwn(LANGUAGE_RULES, code) ? code : undefined
}

/** By its script and its stop words. Undefined where they do not tell, as for a name or a line of code. */
export function detectLanguage(text: string): string | undefined {
  const words = text.slice(0, SAMPLE_CHARS).normalize('NFC').toLowerCase().match(WORD) ?? []
  const bytesByScript = new Map<string | undefined, number>()
  for (const word of words) {
    const script = scriptOf(word)
    // Other scripts are often mixed with English terms, and hardly ever the reverse.
    bytesByScript.set(script, (bytesByScript.get(script) ?? 0) + word.length * (script === 'Latin' ? 1 : 4))
  }
  const [script] = [...bytesByScript].sort((a, b) => b[1] - a[1])[0] ?? ['Latin']

  const votes = new Map<string, number>()
  for (const word of words) {
    // A single letter is a stop word nearly everywhere, and a variable in any language.
    for (const language of word.length > 1 || NOT_ASCII.test(word) ? stopLanguagesOf(word) : []) {
      if (LANGUAGE_RULES[language].script === script) votes.set(language, (votes.get(language) ?? 0) + 1)
    }
  }
  const [best, count] = [...votes].sort((a, b) => b[1] - a[1])[0] ?? [undefined, 0]
  if (script !== 'Latin') {
    const usual = firstLanguageOf(script)
    if (script === 'Cyrillic' && /[їієґ]/.test(words.join(''))) return 'uk'
    return best !== undefined && count > 1.5 * (votes.get(usual) ?? 0) + 1 ? best : usual
  }
  const english = words.filter((word) => word.length > 1 && isEnglishStopWord(word)).length
  const accented = words.filter((word) => NOT_ASCII.test(word)).length
  const isEnough = count >= STOP_SHARE_MIN * words.length && count + Math.min(accented, 1) >= 2
  if (isEnough && count > 1.5 * english) return best
  if (accented >= 2 && accented > 2 * english && accented >= 0.15 * words.length) return OTHER
  return english > count ? ENGLISH : undefined
}

/** The folded stem of a word as it was written, or undefined if the language has no stemmer here. */
export function stemIn(language: string, word: string): string | undefined {
  const rules = LANGUAGE_RULES[language]
  if (rules === undefined) return undefined
  const key = language + word
  let stem = stems.get(key)
  if (stem === undefined) {
    // Arabic is written with and without vowel points, and with either form of some letters.
    const lower =
      language === 'ar'
        ? fold(word).replace(/[ىی]/g, 'ي').replace(/ة/g, 'ه').replace(/ک/g, 'ك')
        : word.normalize('NFKC').toLocaleLowerCase(language)
    stem = fold(rules.stem(lower)) || fold(word)
    if (stems.size === CACHED_STEMS_MAX) stems.clear()
    stems.set(key, stem)
  }
  return stem
}

export function joinsWords(language: string): boolean {
  return LANGUAGE_RULES[language]?.joinsWords === true
}
