import type { Citation } from '../../shared/wire/answer.ts'

/** Code comes first, so that a subscript in it is not taken for a citation. */
const CODE_OR_CITATION = /```[\s\S]*?(?:```|$)|`[^`\n]+`|\[(\d+(?:, ?\d+)*)\]/g

/** Noncharacters around a source's number, which Markdown takes for neither a link nor anything else. */
export const CITATION_MARK = /\ufdd0(\d+)\ufdd1/

const MARKS_AFTER_BLOCK = /^(\s*(?:\|.*\||`{3,}))((?: *\ufdd0\d+\ufdd1)+) *$/gm

/** `citations` come with the whole answer, and tell a source's number from a value or a subscript. */
export function withCitationsMarked(
  answer: string,
  sourceNumbers: readonly number[],
  citations?: readonly Citation[],
): string {
  const marked = answer
    .replace(/[\ufdd0\ufdd1]/g, ' ')
    .replace(CODE_OR_CITATION, (whole, list: string | undefined, at: number) => {
      const numbers = list?.split(',').map(Number)
      const cites =
        numbers?.every((number) => sourceNumbers.includes(number)) &&
        (citations?.some(({ start }) => start === at) ?? true)
      return cites && numbers ? numbers.map((number) => `\ufdd0${number}\ufdd1`).join('') : whole
    })
  // After a fence it would keep the block open, and after a table's row it would be dropped.
  return marked.replace(MARKS_AFTER_BLOCK, (line, block: string, marks: string, at: number) => {
    const isInTable = block.endsWith('|') && /^\n\s*\|/.test(marked.slice(at + line.length))
    return isInTable ? `${block.slice(0, -1)}${marks}|` : `${block}\n\n${marks.trim()}\n`
  })
}
