import { type QueryLogLine, queryLogSchema } from '../../shared/wire/query-log.ts'

const OPENING = '{"level"'
/** `wrangler tail --format json`, and the exports of log services, hold each line as a JSON string. */
const QUOTED_LINE = /"\{\\"level\\"(?:[^"\\]|\\.)*"/g

function parsed(json: string): unknown {
  try {
    return JSON.parse(json)
  } catch {
    return undefined
  }
}

/** The query log's entries in one line of text, whatever a collector has put around them. */
export function entriesIn(line: string): QueryLogLine[] {
  if (!line.includes('query')) return []
  const plain = line.includes(OPENING)
    ? parsed(line.slice(line.indexOf(OPENING), line.lastIndexOf('}') + 1))
    : undefined
  const own = queryLogSchema.safeParse(plain).data
  if (own) return [own]
  return (line.match(QUOTED_LINE) ?? []).flatMap(
    (quoted) => queryLogSchema.safeParse(parsed(String(parsed(quoted)))).data ?? [],
  )
}
