import type { QueryLogLine } from '../../shared/wire/query-log.ts'
import { foldKeystrokes, plainQuery } from './keystrokes.ts'

export interface Counted {
  query: string
  count: number
}

export interface Disliked {
  tenant: string
  requestId: string
  /** Absent if the request itself is not in these logs. */
  query?: string
  answer?: string
  comment?: string
}

/** What `nearside insights --json` prints. */
export interface Insights {
  searches: number
  questions: number
  ratings: { up: number; down: number }
  commonest: Counted[]
  foundNothing: Counted[]
  /** No passage was relevant enough to answer from. */
  refused: Counted[]
  /** An LLM that is told to say when its sources lack the answer cites nothing then. */
  uncited: Counted[]
  /** The newest first. */
  disliked: Disliked[]
}

function commonest(lines: { query: string }[], top: number): Counted[] {
  const counts = new Map<string, number>()
  for (const line of lines) {
    const query = plainQuery(line.query).replace(/(?<=.)[?!.]$/, '')
    counts.set(query, (counts.get(query) ?? 0) + 1)
  }
  return Array.from(counts, ([query, count]) => ({ query, count }))
    .sort((a, b) => b.count - a.count || a.query.localeCompare(b.query))
    .slice(0, top)
}

export function insightsOf(log: QueryLogLine[], top: number): Insights {
  const requestOf = ({ tenant, requestId }: QueryLogLine): string => JSON.stringify([tenant, requestId])
  // Logs may overlap. Of a request's ratings the last one counts, and so does its last comment.
  const inOrder = log.toSorted((a, b) => a.time - b.time)
  const requests = new Map(
    inOrder.filter((line) => line.kind !== 'feedback').map((line) => [requestOf(line), line]),
  )
  const ratingOf = new Map<string, Extract<QueryLogLine, { kind: 'feedback' }>>()
  for (const line of inOrder.filter((each) => each.kind === 'feedback'))
    ratingOf.set(requestOf(line), {
      ...line,
      comment: line.comment ?? ratingOf.get(requestOf(line))?.comment,
    })
  const ratings = [...ratingOf.values()]
  const searches = foldKeystrokes([...requests.values()].filter((line) => line.kind === 'search'))
  const answers = [...requests.values()].filter((line) => line.kind === 'answer')
  // In the search box, a question is typed as a search before it is asked.
  const typedAtMs = new Map<string, number[]>()
  for (const { typist, query, time } of searches)
    if (typist) typedAtMs.get(plainQuery(query))?.push(time) ?? typedAtMs.set(plainQuery(query), [time])
  const wasTyped = ({ query, time }: { query: string; time: number }): boolean =>
    typedAtMs.get(plainQuery(query))?.some((atMs) => time >= atMs && time - atMs < 120_000) === true

  const down = ratings.filter(({ rating }) => rating === 'down')
  const disliked = down
    .slice(-top)
    .reverse()
    .map((rating): Disliked => {
      const { tenant, requestId, comment } = rating
      const request = requests.get(requestOf(rating))
      return {
        tenant,
        requestId,
        query: request?.query,
        answer: request?.kind === 'answer' ? request.answer : undefined,
        comment,
      }
    })
  return {
    searches: searches.length,
    questions: answers.length,
    ratings: { up: ratings.length - down.length, down: down.length },
    commonest: commonest([...searches, ...answers.filter((answer) => !wasTyped(answer))], top),
    foundNothing: commonest(
      searches.filter(({ results }) => results === 0),
      top,
    ),
    refused: commonest(
      answers.filter(({ generator }) => generator === 'none'),
      top,
    ),
    uncited: commonest(
      answers.filter(({ generator, citations }) => generator === 'llm' && citations === 0),
      top,
    ),
    disliked,
  }
}
