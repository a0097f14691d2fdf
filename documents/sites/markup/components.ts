/**
 * The tags of MDX and Vue go; their children and labels stay. The MDX compiler's parser refuses a whole page for one
 * stray brace or HTML comment, which several site generators allow.
 */

import { labelOf } from './blocks.ts'

const ATTRIBUTE =
  /\s+(?:([\w:@#.-]+)(?:=(?:"([^"]{0,2000})"|'([^']{0,2000})'|\{((?:[^{}]|\{[^{}]*\}){0,2000})\}))?|\{\.\.\.\w+\})/g
const TAG = new RegExp(
  `<(/?)([A-Z][\\w.]*|[a-z]+(?:-[a-z]+)+|template)((?:${ATTRIBUTE.source}){0,30})\\s*/?>`,
  'g',
)
const MDX_ONLY = /<\/?>|\{\/\*[^{}]*\*\/\}/g
const SCRIPT_OR_STYLE = /^<(script|style)\b(?:(?!^<s(?:cript|tyle)\b)[\s\S])*?<\/\1>/gm
const MODULE_STATEMENT =
  /^(?:import\s+(?:[{*'"]|\w+\s*(?:,|from\s))|export\s+(?:[{*]|const|let|default|function|async))/

const SHOWN = ['title', 'label', 'header', 'summary', 'text', 'description', 'caption', 'alt']
/** Components that document one parameter. */
const PARAMETER = /Field|Param|Prop|Option|Argument|Attribute/
const PARAMETER_NAMES = ['name', 'body', 'query', 'path', 'header', 'field']

export type Attributes = Map<string, string>

/** What a component or a shortcode shows besides its children. */
export function shownTexts(name: string, attributes: Attributes): string[] {
  const parameter = PARAMETER.test(name) && PARAMETER_NAMES.map((key) => attributes.get(key)).find(Boolean)
  if (parameter) {
    const flags = ['required', 'deprecated'].filter((key) => (attributes.get(key) ?? 'false') !== 'false')
    const fallback = attributes.get('default')
    const facts = [attributes.get('type'), ...flags, fallback && `default ${fallback}`].filter(Boolean)
    return [
      `\`${parameter}\`${facts.length > 0 ? ` (${facts.join(', ')})` : ''}`,
      attributes.get('description') ?? '',
    ]
  }
  const texts = SHOWN.flatMap((key) => attributes.get(key) || [])
  if (texts.length > 0) return texts
  if (/^tab/i.test(name)) return [attributes.get('name') ?? attributes.get('value') ?? '']
  return [labelOf(attributes.get('type') ?? '') || labelOf(name)]
}

function attributesIn(written: string): Attributes {
  const entries = Array.from(
    written.matchAll(ATTRIBUTE),
    ([, key, double, single, code]): [string, string] => {
      const literal =
        code === undefined
          ? ''
          : /^\s*(?:["'`](.*)["'`]|(-?[\d.]+|true|false))\s*$/.exec(code)?.slice(1).join('')
      return [key, double ?? single ?? literal ?? '']
    },
  )
  return new Map(entries)
}

/** In Markdown, `List<String>` and `<your-token>` are text. So there a tag must close, unless `everyTag` says otherwise. */
export function withoutComponents(prose: string, everyTag: boolean, closedNames: Set<string>): string {
  const fromHeadings: string[] = []
  const replace = (
    tag: string,
    closes: string,
    name: string,
    written: string,
    ...rest: unknown[]
  ): string => {
    if (!((everyTag && /^[A-Z]/.test(name)) || tag.endsWith('/>') || closedNames.has(name))) return tag
    const texts = closes ? [] : shownTexts(name, attributesIn(written)).filter(Boolean)
    if (texts.length === 0) return ''
    const [at, whole] = rest.slice(-2) as [number, string]
    const before =
      whole
        .slice(Math.max(at - 500, 0), at)
        .split('\n')
        .at(-1) ?? ''
    if (/^\s*$/.test(before)) return `\n\n${texts.map((text) => before + text).join('\n\n')}\n\n${before}`
    // A badge is no part of its heading's name or anchor, so it goes below.
    return /^#+ /.test(before)
      ? `\ufdd5${fromHeadings.push(texts.join(' ')) - 1}\ufdd5`
      : ` ${texts.join(' ')} `
  }
  const text = prose.replace(SCRIPT_OR_STYLE, '').replace(TAG, replace)
  if (fromHeadings.length === 0) return text
  return text.replace(/^.*\ufdd5.*$/gm, (heading) => {
    const parts = heading.split('\ufdd5')
    const badges = parts.filter((_, at) => at % 2 === 1).map((index) => fromHeadings[Number(index)])
    return `${parts
      .filter((_, at) => at % 2 === 0)
      .join('')
      .trimEnd()}\n\n${badges.join(', ')}\n`
  })
}

/** The names that have an end tag somewhere in the page. */
export function closedNamesIn(page: string): Set<string> {
  return new Set(Array.from(page.matchAll(/<\/([\w.-]{1,64})>/g), ([, name]) => name))
}

export function withoutMdxCode(prose: string): string {
  return withoutModuleStatements(prose.replace(/\{\/\* ?(#[^\s*]+) ?\*\/\}/g, '{$1}')).replace(MDX_ONLY, '')
}

/** A statement runs to the first blank line outside its brackets. One that never closes was prose after all. */
function withoutModuleStatements(prose: string): string {
  const kept: string[] = []
  let statement: string[] = []
  let openBrackets = 0
  for (const paragraph of prose.split('\n\n')) {
    if (statement.length === 0 && !MODULE_STATEMENT.test(paragraph.trimStart())) {
      kept.push(paragraph)
      continue
    }
    statement.push(paragraph)
    openBrackets += paragraph.split(/[{([]/).length - paragraph.split(/[})\]]/).length
    if (openBrackets > 0) continue
    statement = []
    openBrackets = 0
  }
  return kept.concat(statement).join('\n\n')
}
