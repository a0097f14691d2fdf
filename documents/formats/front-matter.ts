import { parse as parseToml } from 'smol-toml'
import { parseDocument, visit } from 'yaml'
import { messageOf } from '../../shared/base/errors.ts'
import type { JsonValue } from '../../shared/wire/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { needsQuotes } from '../../shared/wire/numbers.ts'
import { ambiguousDateWarning, dateIn, holdsNoDates, readDate } from './dates.ts'
import { draftMark } from './drafts.ts'
import { type Extracted, type ExtractOptions, unreadable } from './extracted.ts'
import { LARGE_NUMBER_WARNING } from './json-values.ts'
import type { Fields } from './record.ts'
import { narrowRegions, takeRegions } from './regions.ts'

const FRONT_MATTER_CHARS_MAX = 64 * 1024

/** Stands for a number that a double would round, with its digits as they were written. */
class LargeNumber {
  readonly digits: string

  constructor(digits: string) {
    this.digits = digits
  }
}

function parseYaml(source: string): unknown {
  const document = parseDocument(source, { logLevel: 'error', merge: true, uniqueKeys: false })
  if (document.errors.length > 0) throw document.errors[0]
  visit(document, {
    Scalar(role, node) {
      if (typeof node.value !== 'number' || !needsQuotes(String(node.source), node.value)) return
      node.value = role === 'key' ? node.source : new LargeNumber(String(node.source))
    },
  })
  return document.toJS()
}

const SYNTAXES = [
  {
    name: 'YAML',
    block: /^\s*---(?:yaml|json)?[ \t]*\n((?:[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/,
    opening: /^\s*---\w*[ \t]*\n(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:["']?[\p{L}\p{N}_.-]+["']?[ \t]*:|\{)/u,
    parse: parseYaml,
  },
  {
    name: 'TOML',
    block: /^\s*(?:\+\+\+|---toml)[ \t]*\n((?:[^\n]*\n)*?)(?:\+\+\+|---)[ \t]*(?:\n|$)/,
    opening: /^\s*(?:\+\+\+|---toml)[ \t]*\n/,
    parse: (source: string): unknown => parseToml(source, { integersAsBigInt: 'asNeeded' }),
  },
  // Hugo's.
  { name: 'JSON', block: /^(\{[ \t]*\n(?:[^\n]*\n)*?\})[ \t]*\n/, opening: undefined, parse: parseYaml },
]

interface FrontMatter {
  fields: Fields
  body: string
  hasLargeNumber: boolean
}

/** Through JSON, so that dates become strings. */
function fieldsOf(parsed: unknown): Omit<FrontMatter, 'body'> | undefined {
  let hasLargeNumber = false
  const exact = (_key: string, value: unknown): unknown => {
    const isLarge =
      typeof value === 'bigint' || (typeof value === 'number' && needsQuotes(value.toExponential()))
    if (!isLarge && !(value instanceof LargeNumber)) return value
    hasLargeNumber = true
    return value instanceof LargeNumber ? value.digits : String(value)
  }
  const json: JsonValue = JSON.parse(JSON.stringify(parsed ?? {}, exact))
  return isJsonObject(json) ? { fields: new Map(Object.entries(json)), hasLargeNumber } : undefined
}

/**
 * Text between two rules at the top of a file may be prose. If it opens with a key it is not, and a fault in it
 * refuses the file: read as text, its `regions` or `draft` would have no effect.
 */
function splitFrontMatter(source: string, isPlainText: boolean): FrontMatter | undefined {
  const start = source.slice(0, FRONT_MATTER_CHARS_MAX)
  for (const { name, block, opening, parse } of SYNTAXES) {
    // A text file may well hold nothing but JSON or YAML.
    if (isPlainText && name === 'JSON') continue
    const match = block.exec(start)
    const isCertain = opening?.test(start) === true
    if (match === null && isCertain && !isPlainText)
      throw unreadable(`its front matter has no closing line within ${FRONT_MATTER_CHARS_MAX / 1024} KiB`)
    if (match === null) continue
    try {
      const found = fieldsOf(parse(match[1]))
      if (found) return { ...found, body: source.slice(match[0].length) }
    } catch (error) {
      if (!isCertain && !/^[ \t]*"?(?:regions|draft|published)"?[ \t]*:/im.test(match[1])) continue
      const [cause] = messageOf(error).split(/:?\n/)
      throw unreadable(`its front matter is not valid ${name}: ${cause}`, error)
    }
  }
  return undefined
}

/** Rewrites dates in place. Returns a warning about each that could be either of two days. */
function makeDatesComparable(fields: Fields, { dateOrder }: ExtractOptions): string[] {
  const warnings: string[] = []
  for (const [name, value] of fields) {
    if (typeof value !== 'string' || holdsNoDates(name)) continue
    const date = dateIn(readDate(value), dateOrder)
    if (date === null) warnings.push(ambiguousDateWarning(value, name))
    else fields.set(name, date ?? value)
  }
  return warnings
}

/** The page that `readBody` finds after the front matter, with what the front matter says about it. */
export function withFrontMatter(
  source: string,
  options: ExtractOptions & { isPlainText?: boolean },
  readBody: (body: string, fields: Fields) => Extracted,
): Extracted {
  const { columns = {}, isPlainText = false } = options
  const frontMatter = splitFrontMatter(source, isPlainText)
  if (frontMatter === undefined) return readBody(source, new Map())
  const { fields, body, hasLargeNumber } = frontMatter
  const page = readBody(body, fields)
  const warnings = [...(page.warnings ?? []), ...makeDatesComparable(fields, options)]
  if (hasLargeNumber) warnings.push(LARGE_NUMBER_WARNING)
  const regions = narrowRegions(takeRegions(fields, columns), page.regions, 'its other "regions"')
  const textIn = (name: string): string => {
    const value = [...fields].find(([key]) => key.toLowerCase() === name)?.[1]
    return typeof value === 'string' || typeof value === 'number' ? String(value) : ''
  }
  return {
    ...page,
    title: textIn('title') || page.title,
    url: /^https?:\/\//i.test(textIn('url')) ? textIn('url') : page.url,
    metadata: { ...page.metadata, ...Object.fromEntries(fields) },
    regions,
    draftMark: draftMark(fields, 'page') ?? page.draftMark,
    warnings,
  }
}
