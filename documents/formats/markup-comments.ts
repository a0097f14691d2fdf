/** reStructuredText and AsciiDoc are read as plain text, less what their rendered pages do not show. */

/** Two dots start a comment, unless a footnote, a link target, a substitution or a directive follows. */
const RST_COMMENT = /^\s*\.\.(?:$|\s+todo::|\s+(?![\s[_|]|[\w.:+-]+ ?::(?:\s|$)))/
const RST_LITERAL = /^\s*(?:\.\.\s+(?:code|code-block|sourcecode|parsed-literal)::|(?!\s|\.\.\s).*::$|::$)/

const ADOC_VERBATIM = /^(?:-{4,}$|\.{4,}$|\+{4,}$|```)/
const ADOC_ATTRIBUTE = /^:([\w-]+):(?:\s|$)/

export function withoutRstComments(source: string): string {
  /** It runs on while lines are indented further than its first. */
  let block: { indent: number; isShown: boolean } | undefined
  return source
    .split('\n')
    .filter((line, at, lines) => {
      const indent = line.search(/\S/)
      if (indent < 0) return true
      if (block && indent > block.indent) return block.isShown
      const isShown = !RST_COMMENT.test(line)
      const isEmptyComment = line.trim() === '..' && !lines[at + 1]
      block = (isShown ? RST_LITERAL.test(line) : !isEmptyComment) ? { indent, isShown } : undefined
      return isShown
    })
    .join('\n')
}

function isUnderline(line: string, above = ''): boolean {
  return /^[\p{L}\p{N}]/u.test(above) && Math.abs(above.length - line.length) <= 1
}

/** An attribute's value is seen only where the text refers to it, so the others go too. */
export function withoutAsciiDocComments(source: string): string {
  const referred = new Set(Array.from(source.matchAll(/\{([\w-]+)\}/g), ([, name]) => name))
  let block: { closer: string; isShown: boolean } | undefined
  return source
    .split('\n')
    .filter((line, at, lines) => {
      if (block) {
        const { closer, isShown } = block
        if (line === closer) block = undefined
        return isShown || line === ''
      }
      if (/^\/{4,}$/.test(line)) block = { closer: line, isShown: false }
      else if (lines[at - 1] === '[comment]') block = { closer: line === '--' ? line : '', isShown: false }
      else if (ADOC_VERBATIM.test(line) && !isUnderline(line, lines[at - 1]))
        block = { closer: line.startsWith('`') ? '```' : line, isShown: true }
      if (block) return block.isShown
      const attribute = ADOC_ATTRIBUTE.exec(line)?.[1]
      return attribute ? referred.has(attribute) : line !== '[comment]' && !/^\/\/(?!\/)/.test(line)
    })
    .join('\n')
}
