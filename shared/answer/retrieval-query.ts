import { splitSentences } from '../text/sentences.ts'
import type { Turn } from '../wire/answer.ts'
import { contentTerms } from './rerank/terms.ts'

const POINTS_BACK =
  /\b(?:it|its|they|them|their|he|him|his|she|her|this|these|those|ones?|same|else|instead|too|also|again|former|latter)\b|\b(?:that|there)\s*(?:[?.!]|$)|\b(?:is|was|does|did|do|will|would|can|for|of|with|about|after|before) that\b|^\W*(?:and|but|or|so|then|(?:what|how) (?:about|if))\b/i
const PERSONAL = /\b(?:he|him|his|she|her|they|them|their)\b/i
const ENGLISH = /\b(?:the|what|which|who|when|where|why|how|does|is|are|can|should|of|to|for|with)\b/i
const NAME = /(?<![.!?]\s|^)\b\p{Lu}[\p{L}\d-]+|^\p{Lu}\p{L}+(?= \p{Lu})/gu
/** Such as `server.proxy`, `retry_limit` or `loadEnv`. */
const IDENTIFIER = /\b[a-zA-Z]\w+(?:[._]\w+)+|\b[a-z]+[A-Z]\w+/g

const OFFERS = /[?？؟][\s*_)"”]*$|\b(?:let me know|if you(?:['’]d| would)? (?:like|want))\b/i
const OFFER_WORDS =
  /\b(?:would|do|shall|should|can|could|if|you(?:['’]d)?|i|me|like|want|also|just|let|to (?:know|hear|see|learn)|know|more|about|tell|show|explain|interested in|(?:details|information) (?:on|about)|(?<=\bme )to)\b/gi
const ACCEPTS =
  /(?<!\p{L})(?:yes|yeah|yep|sure|ok(?:ay)?|please(?: do)?|go (?:on|ahead)|do that|sounds good|of course|thanks|ja|bitte|gerne?|oui|s[ií]|sim|por favor|да|давайте|пожалуйста)(?!\p{L})[,.!]*|はい|お願いします|好的|是的/giu
const DECLINES = /^\W*(?:no|nope|nein|non|não|нет)(?!\p{L})/iu
const REPLY_WORDS_MAX = 3

/** Words that fit any subject. */
const VAGUE = contentTerms(
  'long much many often take use need get make work happen mean tell show give explain say more any some other ' +
    'example detail please thanks next first last best good way wait cost',
)

/** A question with more subject terms than these is taken to stand alone. */
const SHORT_TERMS_MAX = 3
const POINTING_TERMS_MAX = 8
const TURNS_MAX = 3
const TURN_CHARS_MAX = 160
const NAMES_MAX = 6
const IDENTIFIERS_MAX = 2

export function subjectTerms(question: string): string[] {
  return [...contentTerms(question)].filter((term) => !VAGUE.has(term))
}

export function namesEarlierSubject(question: string): boolean {
  return POINTS_BACK.test(question) || !ENGLISH.test(question)
}

/** Whether the wording shows that the question leans on an earlier one. Outside English, it is assumed. */
export function pointsBack(question: string): boolean {
  return namesEarlierSubject(question) || subjectTerms(question).length < 2
}

function mayFollowOn(question: string): boolean {
  // Scripts without spaces give about two terms for each character.
  const words = subjectTerms(question).reduce((sum, term) => sum + (term >= '\u0e00' ? 0.3 : 1), 0)
  return words <= (pointsBack(question) ? POINTING_TERMS_MAX : SHORT_TERMS_MAX)
}

function lastWords(text: string): string {
  const trimmed = text.trim()
  if (trimmed.length <= TURN_CHARS_MAX) return trimmed
  return trimmed
    .slice(-TURN_CHARS_MAX)
    .replace(/^\S{0,30}\s/, '')
    .toWellFormed()
}

/**
 * "Yes please" asks for what the last answer offered, and "the blue one" for what it asked back. So a short reply
 * to an answer that ends in a question stands for that question's subject and its own.
 */
export function acceptedOffer(reply: string, history: readonly Turn[]): string | undefined {
  const last = history.at(-1)
  if (last?.role !== 'assistant' || /[?？؟]/.test(reply) || DECLINES.test(reply)) return undefined
  const ending = last.content.trim().slice(-2 * TURN_CHARS_MAX)
  const { start = 0 } = splitSentences(ending).at(-1) ?? {}
  const offer = ending.slice(start)
  if (!OFFERS.test(offer)) return undefined
  const own = reply.replace(ACCEPTS, ' ')
  if (own === reply && (ENGLISH.test(reply) || reply.trim().split(/\s+/).length > REPLY_WORDS_MAX))
    return undefined
  const subject = offer.replace(OFFER_WORDS, ' ').replace(/[\s?？؟.!]+/g, ' ')
  return (
    `${subject.trim()} ${subjectTerms(own).length > 0 ? own.trim() : ''}`.trim().toWellFormed() || undefined
  )
}

/**
 * What to retrieve with. A question that may be a follow-up comes after the questions that it follows, and after
 * the names in the last answer if it points back to them. No LLM rewrites it: that would take the whole budget.
 */
export function retrievalQuery(question: string, history: readonly Turn[] = []): string {
  if (history.length === 0 || !mayFollowOn(question)) return question
  const context: string[] = []
  for (const { content } of history
    .filter(({ role }) => role === 'user')
    .slice(-TURNS_MAX)
    .reverse()) {
    const earlier = lastWords(content)
    if (earlier !== question.trim()) context.unshift(earlier)
    if (!pointsBack(earlier) || !mayFollowOn(earlier)) break
  }
  const answer = history.findLast(({ role }) => role === 'assistant')?.content ?? ''
  if (PERSONAL.test(question)) {
    context.push(...[...new Set(answer.slice(0, TURN_CHARS_MAX).match(NAME))].slice(0, NAMES_MAX))
  }
  if (POINTS_BACK.test(question)) {
    context.push(...[...new Set(answer.slice(0, TURN_CHARS_MAX).match(IDENTIFIER))].slice(0, IDENTIFIERS_MAX))
  }
  return [...context.filter(Boolean), question].join(' ')
}
