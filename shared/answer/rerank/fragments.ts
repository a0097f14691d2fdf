import { splitSentences } from '../../text/sentences.ts'
import type { Span } from '../../wire/search.ts'

/** A fenced code block or a table, as a range of fragments. */
export interface Block {
  kind: 'code' | 'table'
  first: number
  last: number
  /** The fragments without which a part of the block cannot be read: its fences, or its header. */
  frame: number[]
}

/** The least text that is kept or dropped: a sentence, or a line of a block. */
export interface Fragment extends Span {
  block?: Block
}

/** Text without punctuation is cut at about this length, so that a budget can always hold some of it. */
const FRAGMENT_CHARS_MAX = 480

const CODE =
  /^[ \t>]*(`{3,}(?=[^`\n]*$)|~{3,})[^\n]*(?:\n[\s\S]*?(?:(?<=\n)[ \t>]*\1[`~]*[ \t\r]*$|(?![\s\S]))|(?![\s\S]))/
const TABLE = /^[ \t]*\|[^\n]*(?:\n[ \t]*\|[^\n]*)+/
const BLOCK = new RegExp(`${CODE.source}|${TABLE.source}`, 'gm')
const TABLE_RULE = /^[\s|:-]+$/

function* shortened(text: string, { start, end }: Span): Generator<Span> {
  let from = start
  while (end - from > FRAGMENT_CHARS_MAX) {
    const size = Math.ceil((end - from) / Math.ceil((end - from) / FRAGMENT_CHARS_MAX))
    const head = text.slice(from, from + size)
    const pause = [/[,;:，；、](?!.*[,;:，；、])/s, /\s(?!.*\s)/s].map((mark) => head.search(mark) + 1)
    const length = pause.find((at) => at > size / 2) ?? (head.isWellFormed() ? size : size - 1)
    yield { start: from, end: from + (head.slice(0, length).trimEnd().length || length) }
    from += length
    while (from < end && /\s/.test(text[from])) from += 1
  }
  if (from < end) yield { start: from, end }
}

function sentenceFragments(text: string, from: number, to: number): Fragment[] {
  return splitSentences(text.slice(from, to)).flatMap(({ start, end }) => [
    ...shortened(text, { start: from + start, end: from + end }),
  ])
}

function blockFragments(text: string, match: RegExpExecArray, first: number): Fragment[] {
  const lines = [...match[0].matchAll(/[^\r\n]*\S/g)].flatMap(({ 0: line, index }) => [
    ...shortened(text, { start: match.index + index, end: match.index + index + line.length }),
  ])
  const last = first + lines.length - 1
  const lineAt = (at: number): string => (lines[at] ? text.slice(lines[at].start, lines[at].end) : '')
  const fence = match[1]
  const block: Block =
    fence === undefined
      ? { kind: 'table', first, last, frame: TABLE_RULE.test(lineAt(1)) ? [first, first + 1] : [] }
      : {
          kind: 'code',
          first,
          last,
          frame: lineAt(lines.length - 1).endsWith(fence) ? [first, last] : [first],
        }
  return lines.map((line) => ({ ...line, block }))
}

/** Splits plain text or Markdown. Only white space lies outside the fragments. */
export function splitFragments(text: string): Fragment[] {
  const fragments: Fragment[] = []
  let from = 0
  for (const match of text.matchAll(BLOCK)) {
    fragments.push(...sentenceFragments(text, from, match.index))
    fragments.push(...blockFragments(text, match, fragments.length))
    from = match.index + match[0].length
  }
  return fragments.concat(sentenceFragments(text, from, text.length))
}
