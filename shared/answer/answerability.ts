/**
 * Whether the documents answer a question on their own subject, for when no LLM can say. "Use the logger with
 * Angular" is close to every page about the logger. What gives it away is that without "Angular", the word that the
 * best passages lack, it comes closer still. Without the user's own word for what they say, it moves away.
 */

import { analyse, type Token } from '../shard/keyword/analyser.ts'
import { detectLanguage } from '../shard/keyword/languages.ts'
import { type SearchedPart, toPassages } from './passages.ts'
import { AnalysedPassages } from './rerank/analysed-passages.ts'
import { firstStageRanking } from './rerank/rerank.ts'

/** Embeds a text, and gives the cosines of the `count` chunks nearest to it. Undefined if that cannot be had. */
export type Probe = (
  text: string,
  count: number,
) => Promise<{ vector: Float32Array; cosines: number[] } | undefined>

const LEADING_PASSAGES = 3
const NEAREST_CHUNKS = 5

/** Log-odds that there is no answer, fitted to model-labelled questions. docs/benchmarks/answers.md has the method. */
const WEIGHTS = { base: 0.2, gain: 24, drift: 7.25, name: 1.8, coverage: -2.65, logWords: -1.95 }

function meanOfBest(cosines: readonly number[]): number {
  const best = cosines.toSorted((a, b) => b - a).slice(0, NEAREST_CHUNKS)
  return best.reduce((sum, one) => sum + one, 0) / best.length
}

/** Undefined where the probe could not be had. */
export async function isUnanswered(
  { query, question, candidates, ranks, vector }: SearchedPart,
  probe: Probe,
): Promise<boolean | undefined> {
  const analysed = new AnalysedPassages(query, toPassages(candidates, ranks), question)
  const cosines = analysed.passages.flatMap(({ similarity }) => similarity ?? [])
  if (vector === undefined || cosines.length === 0) return false
  const ranking = firstStageRanking(analysed)
  const isIn = (passages: typeof ranking, { term }: Token): boolean =>
    passages.some(({ index }) => analysed.at(index).found.has(analysed.spelling(term)))
  const words = analyse(query, analysed.language).filter(({ kind }) => kind === 'word')
  const asked = words.filter(({ start }) => start >= query.length - question.length)
  const nearest = analysed.at(
    analysed.passages.findIndex(({ similarity }) => similarity === Math.max(...cosines)),
  )

  // The documents use each of its words, but never most of them together, and none where its meaning leads.
  const areApart = ranking.every(({ index }) => analysed.at(index).found.size <= words.length / 2)
  if (words.length > 1 && areApart && nearest.found.size === 0 && words.every((word) => isIn(ranking, word)))
    return true

  const lacking = asked.filter((word) => !isIn(ranking.slice(0, LEADING_PASSAGES), word))
  if (lacking.length === 0 || lacking.length === words.length) return false
  const rest = lacking.reduceRight((text, { start, end }) => text.slice(0, start) + text.slice(end), query)
  const without = await probe(rest, NEAREST_CHUNKS)
  if (without === undefined) return undefined
  const gain = meanOfBest(without.cosines) - meanOfBest(cosines)
  // How much of the question's meaning lay in those words.
  const drift = 1 - vector.reduce((sum, value, at) => sum + value * without.vector[at], 0)
  // German gives every noun a capital.
  const showsNames = analysed.language !== 'de' && detectLanguage(query) !== 'de'
  const lacksName =
    showsNames && lacking.some(({ start, end }) => start > 0 && /\p{Lu}/u.test(query.slice(start, end)))
  const logOdds =
    WEIGHTS.base +
    WEIGHTS.gain * gain +
    WEIGHTS.drift * drift +
    WEIGHTS.name * Number(lacksName) +
    WEIGHTS.coverage * nearest.coverage +
    WEIGHTS.logWords * Math.log(words.length)
  return logOdds > 0
}
