import type { Fragment } from '../rerank/fragments.ts'

/** Text, and the fragments that it splits into. */
export interface Split {
  text: string
  fragments: readonly Fragment[]
}

export interface Structure {
  first: number
  last: number
}

const LIST_ITEM = /^(?:[-*+•]|\d{1,3}[.)]) /
const STEP = /^(\d{1,3})[.)] /
const HEADING = /^#{1,6} /
const POINTS_BACK =
  /^(?:(?:[\p{L}\d]+[ ,]){1,4}, ?)?(?:he|she|it|they|his|her|its|their|this|these|that|those|such|both|there|however|otherwise|instead|then|thus|therefore|the latter|the former)\b/iu
const ANNOUNCES = /[:：][*_]*$/

export const range = (first: number, last: number): number[] =>
  Array.from({ length: last - first + 1 }, (_, offset) => first + offset)

export function textAt({ text, fragments }: Split, at: number): string {
  return fragments[at] === undefined ? '' : text.slice(fragments[at].start, fragments[at].end)
}

/** The start of the line that a fragment of prose stands on, up to the fragment's end. */
function lineOf({ text, fragments }: Split, at: number): string {
  const fragment = fragments[at]
  if (fragment === undefined || fragment.block !== undefined) return ''
  return text.slice(text.lastIndexOf('\n', fragment.start) + 1, fragment.end)
}

const isListed = (split: Split, at: number): boolean => LIST_ITEM.test(lineOf(split, at).trimStart())

function isProse(split: Split, at: number): boolean {
  const line = lineOf(split, at)
  return line !== '' && !HEADING.test(line)
}

/** The code block, table or list that the fragment belongs to. */
function structureAround(split: Split, at: number): Structure | undefined {
  if (!isListed(split, at)) return split.fragments[at]?.block
  let [first, last] = [at, at]
  while (isListed(split, first - 1)) first -= 1
  while (isListed(split, last + 1)) last += 1
  return { first, last }
}

/** Each run of numbered steps, with whatever stands between them, the words that announce it and the last step's code. */
export function proceduresIn(split: Split): Structure[] {
  if (!/^\d{1,3}[.)] /m.test(split.text)) return []
  const procedures: Array<Structure & { step: number; steps: number }> = []
  let open: (typeof procedures)[number] | undefined
  for (const [index, { start }] of split.fragments.entries()) {
    const line = lineOf(split, index)
    if (HEADING.test(line)) open = undefined
    const step = Number(STEP.exec(line)?.[1])
    if (Number.isNaN(step) || (start > 0 && split.text[start - 1] !== '\n')) continue
    // Markdown lets every step be written "1.".
    const goesOn = open !== undefined && (step > open.step || (step === 1 && open.step === 1))
    if (open !== undefined && goesOn) Object.assign(open, { last: index, step, steps: open.steps + 1 })
    else {
      open = { first: index, last: index, step, steps: 1 }
      procedures.push(open)
    }
  }
  const announces = (at: number): boolean => isProse(split, at) && ANNOUNCES.test(textAt(split, at))
  const isBlock = (at: number): boolean => split.fragments[at]?.block !== undefined
  return procedures
    .filter(({ steps }) => steps > 1)
    .map(({ first, last }) => {
      let end = last + 1
      while (isBlock(end) || isListed(split, end) || (announces(end) && isBlock(end + 1))) end += 1
      return { first: announces(first - 1) ? first - 1 : first, last: end - 1 }
    })
}

function nearWays(split: Split, at: number): number[][] {
  const { fragments } = split
  const announces = (index: number): boolean => isProse(split, index) && ANNOUNCES.test(textAt(split, index))

  const structure = structureAround(split, at)
  if (structure !== undefined) {
    const { first, last } = structure
    const { block } = fragments[at]
    const lead = announces(first - 1) || (block !== undefined && isProse(split, first - 1)) ? [first - 1] : []
    const whole = range(first, last)
    const least = [...(block?.frame ?? []), at]
    // Code with lines missing would still look as if it could run. A header says nothing without a row.
    const parts = block?.kind === 'code' || block?.frame.includes(at) ? [] : [[...lead, ...least], least]
    return [[...lead, ...whole], whole, ...parts]
  }

  const before = isProse(split, at - 1) && POINTS_BACK.test(textAt(split, at)) ? [at - 1] : []
  const shown = announces(at) || fragments[at + 1]?.block?.kind === 'code'
  const next = shown ? structureAround(split, at + 1) : undefined
  const after = next ? range(at + 1, next.last) : announces(at) && isProse(split, at + 1) ? [at + 1] : []
  return [[...before, at, ...after], [at, ...after], [...before, at], [at]]
}

/**
 * The ways to keep a fragment, fullest first. The fullest has all that a reader needs: the other steps, the sentence
 * that a pronoun points to, the whole block or list, the words that announce it, or what they announce.
 */
export function waysToKeep(split: Split & { procedures: readonly Structure[] }, at: number): number[][] {
  const procedure = split.procedures.find(({ first, last }) => first <= at && at <= last)
  if (procedure === undefined) return nearWays(split, at)
  // A step that stands without the others still takes its own command.
  const code = split.fragments[at].block ? undefined : split.fragments[at + 1]?.block
  return [
    range(procedure.first, procedure.last),
    ...(code ? [range(at, code.last)] : []),
    ...nearWays(split, at),
  ]
}
