/** What a question's wording says: how many things it asks, and whether it wants a fact or a procedure. */
import type { Turn } from '../wire/answer.ts'
import { acceptedOffer, retrievalQuery, subjectTerms } from './retrieval-query.ts'

export interface QuestionPart {
  /** What to retrieve with: for a follow-up, more than its own words. */
  query: string
  question: string
}

/** Each part costs a search and a rerank. */
const PARTS_MAX = 3
/** "And", with the question words that may follow it. A second question mark needs no table. */
const CONJUNCTIONS = [
  ['and|also|plus', 'how|what|where|which|when|why|who|(?:can|do|should) (?:I|we)|does|is there'],
  ['und', 'wie|was|wo|welche[mnrs]?|wann|warum|wer'],
  ['et', 'comment|où|quel(?:le)?s?|quand|pourquoi'],
  ['y|e', 'cómo|como|dónde|onde|qué|cuál|qual|cuándo|quando'],
  ['и|а', 'как|где|что|какой|какая|какие|когда|почему'],
]
const SECOND_QUESTION = new RegExp(
  [
    '(?<=\\S[?؟])\\s+|(?<=？)\\s*',
    ...CONJUNCTIONS.map(([and, asks]) => `[,;]?\\s(?:${and})\\s(?:also )?(?=(?:${asks})[\\s'’])`),
  ].join('|'),
  'iu',
)

const PRONOUN = /\b(?:it|its|they|them|their|he|his|she|her|this|that|these|those)\b/i

const ASKS_HOW =
  /\bhow (?:do|can|should|would|could|might) (?:i|we|you|one)\b|\bhow to\b|\b(?:steps?|instructions|procedure|walk me|example)\b|\b(?:way|ways) (?:to|of)\b|\bdo (?:i|we) (?:need|add|set|do|install|put|use)\b|\bcan (?:i|we)\b/i
const ASKS_FACT =
  /(?:^|, )(?:what|which|who|whom|whose|when|where|why|is|are|was|were|does|do|did|can|will|has|have|how (?:many|much|long|old|often|far|big|large))\b/i

/** The things that a question asks, each to be searched for by itself. Most ask one. */
export function partsOf(asked: string, history: readonly Turn[] = []): QuestionPart[] {
  const question = acceptedOffer(asked, history) ?? asked
  const questions: string[] = []
  for (const piece of question.split(SECOND_QUESTION)) {
    // "Thanks!" or "when" is no question of its own.
    const standsAlone = [questions.at(-1) ?? '', piece].every(
      (text) => subjectTerms(text).length > 0 || (PRONOUN.test(text) && kindOf(text) !== undefined),
    )
    if (questions.length === 0 || (standsAlone && questions.length < PARTS_MAX)) questions.push(piece)
    else questions[questions.length - 1] += ` ${piece}`
  }
  if (questions.length === 1) return [{ question, query: retrievalQuery(question, history) }]
  return questions.map((one, at) => {
    const earlier: Turn[] = questions.slice(0, at).map((content) => ({ role: 'user', content }))
    const leans = at === 0 || PRONOUN.test(one) || subjectTerms(one).length < 2
    return { question: one, query: leans ? retrievalQuery(one, [...history, ...earlier]) : one }
  })
}

/** The cues are English. Without one, the passages decide. */
export function kindOf(question: string): 'procedure' | 'fact' | undefined {
  if (ASKS_HOW.test(question)) return 'procedure'
  return ASKS_FACT.test(question.trim()) ? 'fact' : undefined
}
