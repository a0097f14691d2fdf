const LIQUID_WRAPPER = /\{%-? ?(?:end)?raw ?-?%\}/g
const LIQUID_HIGHLIGHT = /^[ \t]{0,16}\{%-? ?(?:highlight (\w+)[^%\n]{0,80}|endhighlight) ?-?%\}[ \t]*$/gm
/** Code and `raw` blocks show a comment tag as it is. */
const LIQUID_COMMENT_OR_CODE =
  /^[ \t]{0,16}(?:```|~~~)|`[^`\n]{1,500}`|\{%-? ?((?:end)?(?:raw|comment)) ?-?%\}/gm
const NEVER_SHOWN = /\{%-? ?if false ?-?%\}(?:(?!\{%-? ?(?:if|els|endif))[\s\S])*(?=\{%-? ?(?:els|endif))/g
const RAW_OR_TAG =
  /\{%-? ?raw ?-?%\}(?:(?!\{%-? ?raw)[\s\S])*?\{%-? ?endraw ?-?%\}|\{%(?!-? ?(?:end)?highlight)[^%]{0,2000}%\}|\{\{-?([^{}]{0,500}?)-?\}\}/g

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

/** Jekyll's comments, and its wrappers around code. They mean the same on any page. */
export function withoutLiquidWrappers(markdown: string): string {
  return withoutLiquidComments(markdown).replace(LIQUID_WRAPPER, '').replace(LIQUID_HIGHLIGHT, '```$1')
}

/** Jekyll runs these even inside code. A value that is written out, or is in the front matter, stays. */
export function withoutLiquidTags(page: string, fieldText: (name: string) => string): string {
  return withoutLiquidComments(page)
    .replace(NEVER_SHOWN, '')
    .replace(RAW_OR_TAG, (tag, expression: string | undefined) => {
      if (/^\{%-? ?raw/.test(tag)) return tag
      if (expression === undefined)
        return Array.from(
          tag.matchAll(/\b(?:title|content|text|caption)="([^"]*)"/g),
          ([, text]) => text,
        ).join(' ')
      const [, literal, field] = /^\s*(?:["']([^"']*)["']|page\.([\w-]+))/.exec(expression) ?? []
      return literal ?? (field ? fieldText(field) : '')
    })
}
