import type { Turn } from '../../shared/wire/answer.ts'

/** Far inside the edge's limit on a request, however long the conversation. */
const EXCHANGES_MAX = 6
const ANSWER_CHARS_MAX = 4000

export interface Exchange {
  question: string
  answer: string
}

/** A question that got no answer is left out. */
export function historyOf(exchanges: readonly Exchange[]): Turn[] {
  return exchanges
    .filter(({ answer }) => answer !== '')
    .slice(-EXCHANGES_MAX)
    .flatMap(({ question, answer }): Turn[] => [
      { role: 'user', content: question },
      { role: 'assistant', content: answer.slice(-ANSWER_CHARS_MAX).toWellFormed() },
    ])
}
