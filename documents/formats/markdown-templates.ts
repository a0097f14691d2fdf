const FENCE_OPENING = /^([ \t]*)(?:(`{3,})[^`]*|(~{3,}).*)$/

const INLINE_CODE = /(`[^`\n]{1,500}`)/.source
const ATTRIBUTE = /\s+(?:[\w:-]+(?:=(?:"[^"<]*"|'[^'<]*'|\{(?:[^{}]|\{[^{}]*\}){0,2000}\}))?|\{\.\.\.\w+\})/
  .source
const COMPONENT_OR_COMMENT = new RegExp(
  `${INLINE_CODE}|</?[A-Z][\\w.]*(?:${ATTRIBUTE}){0,30}\\s*/?>|</?>|\\{/\\*[^{}]*\\*/\\}`,
  'g',
)
const SHOWN_ATTRIBUTE = /\s(?:title|label|description|caption|alt)=(?:"([^"]*)"|'([^']*)')/g
const MODULE_STATEMENT =
  /^(?:import\s+(?:[{*'"]|\w+\s*(?:,|from\s))|export\s+(?:[{*]|const|let|default|function|async))/
const LIQUID_WRAPPER = /\{%-? ?(?:end)?raw ?-?%\}/g
const LIQUID_HIGHLIGHT = /^[ \t]{0,16}\{%-? ?(?:highlight (\w+)[^%\n]{0,80}|endhighlight) ?-?%\}[ \t]*$/gm
/** Code and `raw` blocks show a comment tag as it is. */
const LIQUID_COMMENT_OR_CODE =
  /^[ \t]{0,16}(?:```|~~~)|`[^`\n]{1,500}`|\{%-? ?((?:end)?(?:raw|comment)) ?-?%\}/gm
const ADMONITION_FENCE = /^:{3,}(?:\w+(?:\[([^\]\n]*)\]| ([^\n]*))?)?$/gm

interface Segment {
  isCode: boolean
  lines: string[]
}

/** MDX has no indented code, and indents freely inside components. So all indentation outside fences goes. */
function dedentedSegments(mdx: string): Segment[] {
  const segments: Segment[] = [{ isCode: false, lines: [] }]
  let fence: { mark: string; indent: number } | undefined
  for (const line of mdx.split('\n')) {
    const bare = line.trimStart()
    const opening = fence ? null : FENCE_OPENING.exec(line)
    if (opening) segments.push({ isCode: true, lines: [] })
    segments.at(-1)?.lines.push(fence ? line.slice(Math.min(fence.indent, line.length - bare.length)) : bare)
    if (opening) {
      fence = { mark: opening[2] ?? opening[3], indent: opening[1].length }
    } else if (fence && bare.startsWith(fence.mark) && /^[`~]+$/.test(bare.trimEnd())) {
      fence = undefined
      segments.push({ isCode: false, lines: [] })
    }
  }
  return segments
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

function withoutComponents(prose: string): string {
  return prose.replace(COMPONENT_OR_COMMENT, (tag, code: string | undefined) => {
    const shown = [...tag.matchAll(SHOWN_ATTRIBUTE)].map((match) => `\n\n${match[1] ?? match[2]}\n\n`)
    return code ?? shown.join('')
  })
}

/**
 * Leaves the Markdown in MDX: imports, exports, comments and component tags go; children and labels stay. The MDX
 * compiler's parser refuses a whole page for one stray brace or HTML comment, which several site generators allow.
 */
export function mdxToMarkdown(mdx: string): string {
  const segments = dedentedSegments(mdx).map(({ isCode, lines }) => {
    const text = lines.join('\n')
    return isCode
      ? text
      : withoutComponents(withoutModuleStatements(text)).replace(ADMONITION_FENCE, '\n$1$2\n')
  })
  return segments.join('\n')
}

export function withoutLiquidComments(markdown: string): string {
  const kept: string[] = []
  let keptFrom = 0
  let open: { kind: string; index: number } | undefined
  for (const { 0: token, 1: tag, index } of markdown.matchAll(LIQUID_COMMENT_OR_CODE)) {
    const kind = tag ?? /^\s*(```|~~~)$/.exec(token)?.[1]
    if (open === undefined) {
      if (kind !== undefined && !kind.startsWith('end')) open = { kind, index }
    } else if (kind === (tag ? `end${open.kind}` : open.kind)) {
      if (open.kind === 'comment') {
        kept.push(markdown.slice(keptFrom, open.index))
        keptFrom = index + token.length
      }
      open = undefined
    }
  }
  return kept.join('') + markdown.slice(keptFrom)
}

/** Jekyll's comments, and its wrappers around code. Only the site can say what other template tags stand for. */
export function withoutLiquidWrappers(markdown: string): string {
  return withoutLiquidComments(markdown).replace(LIQUID_WRAPPER, '').replace(LIQUID_HIGHLIGHT, '```$1')
}
