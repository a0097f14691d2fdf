import markdownIt, { type StateBlock } from 'markdown-it'

/** markdown-it discards whatever is nested more than 100 deep. */
const NESTING_MAX = 40

function lineAt(state: StateBlock, line: number): string {
  return state.src.slice(state.bMarks[line] + state.tShift[line], state.eMarks[line])
}

function deeplyNestedLine(state: StateBlock, line: number): boolean {
  if (state.level < NESTING_MAX) return false
  state.push('inline', '', 0).content = lineAt(state, line)
  state.line = line + 1
  return true
}

/** One token holding the rows as written. The stock rule drops a row's extra cells and pads short rows. */
function table(state: StateBlock, startLine: number, endLine: number, silent: boolean): boolean {
  const isAligned = (line: number): boolean => {
    const indent = state.sCount[line] - state.blkIndent
    return line < endLine && indent >= 0 && indent < 4
  }
  if (!isAligned(startLine + 1)) return false
  const rule = lineAt(state, startLine + 1)
  const isRule = /^[|:-][|: \t-]*$/.test(rule) && rule.includes('|') && rule.includes('-')
  if (!isRule || !lineAt(state, startLine).includes('|')) return false
  if (silent) return true

  const rows = [lineAt(state, startLine)]
  let line = startLine + 2
  for (; isAligned(line) && lineAt(state, line).includes('|'); line++) rows.push(lineAt(state, line))
  const token = state.push('table', '', 0)
  token.content = rows.join('\n')
  token.map = [startLine, line]
  state.line = line
  return true
}

export const markdownParser = markdownIt({ html: true })
markdownParser.block.ruler.at('table', table, { alt: ['paragraph', 'reference'] })
markdownParser.block.ruler.before('table', 'deeply_nested_line', deeplyNestedLine)
