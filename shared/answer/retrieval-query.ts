import { contentTerms } from '../rerank/terms.ts'
import type { Turn } from '../wire/answer.ts'

export function retrievalQuery(question: string, history: readonly Turn[] = []): string {
  const previous = history.findLast(({ role }) => role === 'user')?.content
  if (previous === undefined || contentTerms(question).size > 6) return question
  return `${previous.slice(0, 200)} ${question}`
}
