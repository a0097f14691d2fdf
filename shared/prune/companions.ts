import type { ReadPassage } from '../rerank/reading.ts'

const LIST_ITEM = /^(?:[-*+•]|\d{1,3}[.)]) /
const POINTS_BACK =
  /^(?:(?:[\p{L}\d]+[ ,]){1,4}, ?)?(?:he|she|it|they|his|her|its|their|this|these|that|those|such|both|there|however|otherwise|instead|then|thus|therefore|the latter|the former)\b/iu
const ANNOUNCES = /[:：][*_]*$/

const range = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, offset) => first + offset)

function textAt({ text, pieces }: ReadPassage, at: number): string {
  return pieces[at] === undefined ? '' : text.slice(pieces[at].start, pieces[at].end)
}

function isListed(passage: ReadPassage, at: number): boolean {
  const piece = passage.pieces[at]
  if (piece === undefined || piece.block !== undefined) return false
  const lineStart = passage.text.lastIndexOf('\n', piece.start) + 1
  return LIST_ITEM.test(passage.text.slice(lineStart, piece.end).trimStart())
}

/** The code block, table or list that the piece belongs to. */
function structureAround(passage: ReadPassage, at: number): { first: number; last: number } | undefined {
  if (!isListed(passage, at)) return passage.pieces[at]?.block
  let [first, last] = [at, at]
  while (isListed(passage, first - 1)) first -= 1
  while (isListed(passage, last + 1)) last += 1
  return { first, last }
}

/**
 * The ways to keep a piece, fullest first. The fullest has all that a reader needs: the sentence that a
 * pronoun points to, the whole block or list, the words that announce it, or what they announce.
 */
export function waysToKeep(passage: ReadPassage, at: number): number[][] {
  const { pieces } = passage
  const isProse = (index: number): boolean => pieces[index] !== undefined && pieces[index].block === undefined
  const announces = (index: number): boolean => isProse(index) && ANNOUNCES.test(textAt(passage, index))

  const structure = structureAround(passage, at)
  if (structure !== undefined) {
    const { first, last } = structure
    const { block } = pieces[at]
    const lead = announces(first - 1) || (block !== undefined && isProse(first - 1)) ? [first - 1] : []
    const least = [...(block?.frame ?? []), at]
    const whole = range(first, last)
    // A fence or a header says nothing without a line of its block.
    const parts = block?.frame.includes(at) ? [] : [[...lead, ...least], least]
    return [[...lead, ...whole], whole, ...parts]
  }

  const before = isProse(at - 1) && POINTS_BACK.test(textAt(passage, at)) ? [at - 1] : []
  const shown = announces(at) || pieces[at + 1]?.block?.kind === 'code'
  const next = shown ? structureAround(passage, at + 1) : undefined
  const after = next ? range(at + 1, next.last) : announces(at) && isProse(at + 1) ? [at + 1] : []
  return [[...before, at, ...after], [at, ...after], [...before, at], [at]]
}
