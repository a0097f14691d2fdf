import { type ColumnNames, unreadable } from './extracted.ts'

/** In order of preference. */
const GUESSES = {
  id: ['id', '_id', 'docid', 'documentid'],
  title: ['title', 'name', 'subject', 'headline', 'question'],
  url: ['url', 'link', 'href', 'permalink'],
  text: ['text', 'content', 'contents', 'body', 'pagecontent', 'passage', 'markdown', 'html', 'answer'],
}

const NAMES_SHOWN_MAX = 20

/** Which of a record's fields serve as what, by their own names. */
export interface Roles {
  id: string | undefined
  title: string | undefined
  url: string | undefined
  /** Empty when no field is evidently the text. */
  text: string[]
  metadata: string[] | undefined
}

/** "Doc ID", `doc_id` and `docId` are one name. */
export function comparable(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/(?<=[^\s_-])[\s_-]+/g, '')
    .trim()
}

/** Whether a cell names the id or the text, which marks its row as the header. */
export function isKeyColumn(name: string, named: ColumnNames): boolean {
  const keys = [...GUESSES.id, 'text', named.id, ...(named.text ?? [])]
  return keys.some((key) => key !== undefined && comparable(key) === comparable(name))
}

export function assignRoles(fields: string[], named: ColumnNames): Roles {
  const byName = new Map(fields.toReversed().map((field) => [comparable(field), field]))
  const optional = (name: string): string | undefined =>
    fields.includes(name) ? name : byName.get(comparable(name))
  const required = (name: string): string => {
    const field = optional(name)
    if (field !== undefined) return field
    throw unreadable(`it has no column "${name}", only ${fields.slice(0, NAMES_SHOWN_MAX).join(', ')}`)
  }
  const chosenText = named.text?.map(required)
  const guess = (role: keyof typeof GUESSES): string | undefined =>
    GUESSES[role].map(optional).find((field) => field !== undefined && !chosenText?.includes(field))
  const pick = (role: 'id' | 'title' | 'url'): string | undefined => {
    const name = named[role]
    return name === undefined ? guess(role) : required(name)
  }
  return {
    id: pick('id'),
    title: pick('title'),
    url: pick('url'),
    text: chosenText ?? [guess('text')].filter((field) => field !== undefined),
    metadata: named.metadata?.flatMap((name) => optional(name) ?? []),
  }
}
