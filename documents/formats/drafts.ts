/** How site generators and content systems mark what readers, or at least search, must not be shown. */
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { comparable } from './columns.ts'
import type { Fields } from './record.ts'

type Hides = (value: JsonValue) => boolean

function says(words: RegExp): Hides {
  return (value) => words.test(typeof value === 'string' ? value.trim() : JSON.stringify(value))
}

function inner(name: string, hides: Hides): Hides {
  return (value) => isJsonObject(value) && hides(value[name] ?? null)
}

const isNo = says(/^(?:false|no|n|off|0)$/i)
/** A mark with any other value, such as `draft: WIP`, was meant to be on. */
const isSet: Hides = (value) => value !== null && value !== '' && !isNo(value)
const isUnpublishedState = says(
  /^(?:drafts?|private|internal|hidden|unlisted|unpublished|pending|future|scheduled|trash|confidential)$/i,
)
const isNeverRendered = inner('render', (value) => value === 'never' || value === 'link' || isNo(value))

/** By the field's name, as `comparable` spells it. */
const MARKS: [RegExp, Hides][] = [
  [/^(?:is)?(?:draft|private|hidden|unlisted|noindex|headless|searchexclude|excludesearch)$/, isSet],
  [/^(?:is)?(?:published|publish|public|searchable|search|pagefind|permalink)$/, isNo],
  [/^(?:status|poststatus|visibility)$/, isUnpublishedState],
  [/^(?:robots|googlebot)$/, says(/\b(?:noindex|none)\b|"index":false/i)],
  [/^(?:head|meta|seo)$/, says(/\bnoindex\b(?!":false)/i)],
  [/^search$/, inner('exclude', isSet)],
  [/^_?build$/, isNeverRendered],
  // Plugins encrypt such a page, and readers need the password.
  [/^password$/, isSet],
]

/** Only for pages: in a table, a date that is still to come is usually just data. */
const PAGE_MARKS: [RegExp, Hides][] = [
  ...MARKS,
  [/^(?:date|publishdate|pubdate)$/, (value) => typeof value === 'string' && Date.parse(value) > Date.now()],
  [/^(?:expirydate|unpublishdate)$/, (value) => typeof value === 'string' && Date.parse(value) < Date.now()],
]

/** The name of the field that keeps this page or record from being published, if one does. */
export function draftMark(fields: Fields, kind: 'page' | 'record'): string | undefined {
  const marks = kind === 'page' ? PAGE_MARKS : MARKS
  for (const [field, value] of fields) {
    const name = comparable(field)
    if (marks.some(([names, hides]) => names.test(name) && hides(value))) return field
  }
  return undefined
}
