import type { Span } from '../wire/search.ts'

/** A full stop after one of these never ends a sentence. */
const PREFIXES = new Set(
  'mr mrs ms dr prof st mt rev hon gen gov sen capt lt col sgt messrs mme vs cf viz e.g i.e z.b bzw vgl ggf'.split(
    ' ',
  ),
)

/** A full stop after one of these ends a sentence only when a capital follows: "Fig. 2", but "and so on, etc. Then". */
const ABBREVIATIONS = new Set(
  (
    'etc al inc ltd co corp jr sr no nos nr fig figs eq eqs ref refs vol pp ch sec approx ca est dept ed eds ' +
    'sp spp var min max resp incl jan feb mar apr jun jul aug sep sept oct nov dec usw abb'
  ).split(' '),
)

/** After "in the U.S." or "vitamin D.", these show that a sentence has begun rather than a name gone on. */
const OPENER = /^(?:The|This|That|These|Those|There|It|Its|In|We|They|He|She|However|But|An?|Our|If|When)\s/

/** Each decision reads this far and no further, which keeps the scan linear. */
const CONTEXT_CHARS = 48

/** Prose is seldom wrapped narrower than this, so a shorter line was ended on purpose. */
const WRAPPED_LINE_CHARS_MIN = 40

// Stops, with the closing marks and reference numbers that cling to them; or a line break.
const CANDIDATE = /[.!?…。！？｡؟۔।॥።]+["'”’»)\]」』）】*_]{0,4}(?:\[\d{1,3}\]){0,8}|\n/g
const UNSPACED_STOP = /[。！？｡]/
const QUOTATION_CONTINUES = /[」』][とっ]/
const STRUCTURED_LINE =
  /^[ \t]*(?:\r?\n|[-*+•◦▪] |\d{1,3}[.)] |#{1,6} |[|>]|```|~~~|[\p{L}_][\p{L}\p{N}_ .-]{0,30}: )/u
const CLOSED_LINE = /^[ \t]*(?:\||```|~~~|#{1,6} )/

function stopEndsSentence(text: string, sentenceStart: number, stopAt: number, stop: string): boolean {
  const following = text.slice(stopAt + stop.length, stopAt + stop.length + CONTEXT_CHARS)
  if (UNSPACED_STOP.test(stop)) return !QUOTATION_CONTINUES.test(stop + following.charAt(0))
  if (!/^\s/.test(following)) return /[!?]/.test(stop) && /^[\p{sc=Han}\p{sc=Hiragana}]/u.test(following)

  const next = following.trimStart()
  const startsLower = /^\p{Ll}/u.test(next)
  if (stop !== '.') return !startsLower
  if (next.startsWith('.')) return false

  const preceding = text.slice(Math.max(sentenceStart, stopAt - CONTEXT_CHARS), stopAt)
  if (/^\s*\d{1,3}$/.test(preceding)) return false
  const word = preceding.split(/[\s(["“]/).at(-1) ?? ''
  if (PREFIXES.has(word.toLowerCase())) return false
  if (ABBREVIATIONS.has(word.toLowerCase())) return /^\p{Lu}/u.test(next)
  if (/^(?:\p{L}{1,2}\.)*\p{L}$/u.test(word)) return OPENER.test(next)
  // Some sentences do start in lower case ("p53 binds…"); an unknown abbreviation is usually short.
  return !startsLower || word.length > 4
}

function breakEndsSentence(text: string, lineStart: number, breakAt: number): boolean {
  const next = text.slice(breakAt + 1, breakAt + 1 + CONTEXT_CHARS)
  if (STRUCTURED_LINE.test(next)) return true
  if (CLOSED_LINE.test(text.slice(lineStart, Math.min(breakAt, lineStart + CONTEXT_CHARS)))) return true
  return breakAt - lineStart < WRAPPED_LINE_CHARS_MIN && /^\s*[\p{Lu}\p{N}]/u.test(next)
}

function* sentenceEnds(text: string): Generator<number> {
  let sentenceStart = 0
  let lineStart = 0
  for (const { 0: mark, index } of text.matchAll(CANDIDATE)) {
    const end = index + mark.length
    const isBreak = mark === '\n'
    if (
      isBreak ? breakEndsSentence(text, lineStart, index) : stopEndsSentence(text, sentenceStart, index, mark)
    ) {
      sentenceStart = end
      yield end
    }
    if (isBreak) lineStart = end
  }
  yield text.length
}

/**
 * The sentences of `text`, in order and trimmed. Only white space lies outside them. List items, table rows and
 * paragraphs end a sentence; the line breaks of wrapped prose do not.
 *
 * `Intl.Segmenter` is not used: it breaks at every line and after "Dr.", and its rules differ between runtimes.
 */
export function* sentenceSpans(text: string): Generator<Span> {
  let from = 0
  for (const to of sentenceEnds(text)) {
    const rest = text.slice(from, to).trimStart()
    const start = to - rest.length
    if (rest !== '') yield { start, end: start + rest.trimEnd().length }
    from = to
  }
}

export function splitSentences(text: string): Span[] {
  return [...sentenceSpans(text)]
}
