import type { AnswerTask } from '../wire/aggregator.ts'
import { AnalysedPassages } from './rerank/analysed-passages.ts'
import { contentTerms } from './rerank/terms.ts'
import { namesEarlierSubject, pointsBack, subjectTerms } from './retrieval-query.ts'

/** Holding all of the new question's words counts as much as this many times the first stage's whole range. */
const NEW_WORDS_WEIGHT = 1.5
/** A passage with less of the earlier questions' words is about something else. */
const SAME_SUBJECT_SHARE = 1 / 3

/** Given the earlier question whole, a cross-encoder prefers the passage that answered it. So only its subject stays. */
function withSubject(question: string, query: string, oldTerms: readonly string[]): string {
  const isOld = (word: string): boolean => [...contentTerms(word)].some((term) => oldTerms.includes(term))
  const words = query.split(/[\s?？]+/).filter(isOld)
  return [...words, question].join(' ')
}

/**
 * A short question is retrieved together with the ones before it, because its wording cannot tell a follow-up
 * ("What is the default port?") from a change of subject. The passages can: those that hold the new words move
 * up, and if the best has none of the old ones, or none has the new ones, the question is read alone.
 */
export function analysePart(task: Pick<AnswerTask, 'query' | 'question' | 'passages'>): AnalysedPassages {
  const { query, question = query, passages } = task
  if (question === query || passages.length === 0) return new AnalysedPassages(query, passages)

  const joint = new AnalysedPassages(query, passages, question)
  const heldShare = (terms: readonly string[], index: number): number =>
    terms.filter((term) => joint.at(index).found.has(joint.spelling(term))).length / (terms.length || 1)
  const asked = contentTerms(question)
  const oldTerms = subjectTerms(query).filter((term) => !asked.has(term))
  const newTerms = subjectTerms(question)
  const newShares = passages.map((_, index) => heldShare(newTerms, index))
  const isOnOldSubject = (index: number): boolean => heldShare(oldTerms, index) >= SAME_SUBJECT_SHARE
  // One word may be a new subject too, if the documents use it only elsewhere.
  const isUsedElsewhere =
    newShares.includes(1) && newShares.every((share, index) => share === 0 || !isOnOldSubject(index))
  const standsAlone = !pointsBack(question) || (isUsedElsewhere && !namesEarlierSubject(question))

  if (standsAlone && newShares.every((share) => share === 0)) {
    // The cosines are mostly the earlier question's, and must not vouch for this one.
    return new AnalysedPassages(
      question,
      passages.map((passage) => ({ ...passage, similarity: undefined })),
    )
  }
  const scores = passages.map(({ score }) => score)
  const range = Math.max(...scores) - Math.min(...scores) || 1
  // "It" names the old subject, so a passage on another subject must not win by the new words alone.
  const lift = (index: number): number =>
    newShares[index] * (standsAlone ? NEW_WORDS_WEIGHT : heldShare(oldTerms, index))
  const lifted = passages.map((passage, index) => ({
    ...passage,
    score: passage.score + range * lift(index),
  }))
  const best = lifted.reduce((at, { score }, index) => (score > lifted[at].score ? index : at), 0)
  const changedSubject = standsAlone && !isOnOldSubject(best)
  return new AnalysedPassages(
    changedSubject ? question : withSubject(question, query, oldTerms),
    lifted,
    question,
  )
}
