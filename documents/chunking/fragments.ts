import type { TokenCounter } from '../../shared/model/model.ts'
import { sentenceSpans } from '../../shared/text/sentences.ts'
import type { Span } from '../../shared/wire/search.ts'
import type { Code, Content, Table } from './block.ts'
import { type Fragment, pack, type Room, Seam } from './packing.ts'

const GAP_CHARS_MAX = 64

type Joint = Pick<Fragment, 'gap' | 'seam'>

/** Text that is cut by lines, between an opening and a closing that every part repeats. */
interface Framed {
  opening: string
  body: string
  closing: string
}

interface Splitter {
  seam: Seam
  spans(text: string): Iterable<Span>
}

function matching(seam: Seam, pattern: RegExp): Splitter {
  return {
    seam,
    *spans(text) {
      for (const { 0: match, index } of text.matchAll(pattern)) {
        const length = match.trimEnd().length
        if (length > 0) yield { start: index, end: index + length }
      }
    },
  }
}

const SENTENCES: Splitter = { seam: Seam.sentence, spans: sentenceSpans }
const LINES = matching(Seam.line, /[^\n]+/g)
const WITHIN_LINE = [
  matching(Seam.clause, /\S.*?(?:[,;:](?=\s)|[，、；：]|$)/gs),
  matching(Seam.word, /\S+/g),
  matching(Seam.letter, /.{1,16}\p{M}{0,8}/gsu),
  matching(Seam.letter, /./gsu),
]
const PROSE_SPLITTERS = [SENTENCES, LINES, ...WITHIN_LINE]
const FRAMED_SPLITTERS = [LINES, SENTENCES, ...WITHIN_LINE]

function frameCode({ language, text }: Code): Framed {
  let fenceLength = 3
  for (const [run] of text.matchAll(/`{3,}/g)) fenceLength = Math.max(fenceLength, run.length + 1)
  const fence = (language.includes('`') ? '~' : '`').repeat(fenceLength)
  return { opening: `${fence}${language}\n`, body: text.trimEnd().replace(/^\n+/, ''), closing: `\n${fence}` }
}

function frameTable({ rows }: Table): Framed {
  const [header, ...body] = rows.map(
    (row) => `| ${row.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`,
  )
  // Every hyphen is a token, and one per column is all that the syntax asks for.
  return { opening: `${header}\n${'|-'.repeat(rows[0].length)}|\n`, body: body.join('\n'), closing: '' }
}

/** Cuts blocks into fragments that fit a room, at the best seams that will do. */
export class FragmentCutter {
  readonly #tokenizer: TokenCounter

  constructor(tokenizer: TokenCounter) {
    this.#tokenizer = tokenizer
  }

  *cut(blocks: Content[], room: Room): Generator<Fragment> {
    let previous: Content | undefined
    for (const block of blocks) {
      const joint = jointBetween(previous, block)
      if (block.kind === 'code') yield* this.#cutFramed(frameCode(block), joint, room)
      else if (block.kind === 'table') yield* this.#cutFramed(frameTable(block), joint, room)
      else yield* this.#split(block.text, joint, room, PROSE_SPLITTERS)
      previous = block
    }
  }

  #whole(text: string, joint: Joint, room: Room): Fragment | undefined {
    if (text.length > room.chars) return undefined
    const tokens = this.#tokenizer.count(text)
    return tokens <= room.tokens ? { ...joint, text, tokens } : undefined
  }

  *#split(text: string, joint: Joint, room: Room, splitters: Splitter[]): Generator<Fragment> {
    const whole = this.#whole(text, joint, room)
    if (whole) yield whole
    else yield* this.#splitOversized(text, joint, room, splitters)
  }

  *#splitOversized(text: string, joint: Joint, room: Room, splitters: Splitter[]): Generator<Fragment> {
    const [splitter, ...finer] = splitters
    if (splitter === undefined) {
      yield { ...joint, text, tokens: room.tokens }
      return
    }
    let previousEnd: number | undefined
    for (const { start, end } of splitter.spans(text)) {
      const gap = text.slice(previousEnd ?? start, start).slice(-GAP_CHARS_MAX)
      const partJoint = previousEnd === undefined ? joint : { gap, seam: splitter.seam }
      if (end - start === text.length) yield* this.#splitOversized(text, joint, room, finer)
      else yield* this.#split(text.slice(start, end), partJoint, room, finer)
      previousEnd = end
    }
  }

  *#cutFramed({ opening, body, closing }: Framed, joint: Joint, room: Room): Generator<Fragment> {
    const text = (opening + body + closing).trimEnd()
    const whole = this.#whole(text, joint, room)
    if (whole) {
      yield whole
      return
    }
    const frame = this.#whole(opening + closing, joint, { tokens: room.tokens / 2, chars: room.chars / 2 })
    if (frame === undefined) {
      yield* this.#splitOversized(text, joint, room, FRAMED_SPLITTERS)
      return
    }
    const inner = { tokens: room.tokens - frame.tokens, chars: room.chars - frame.text.length }
    for (const part of pack(this.#splitOversized(body, joint, inner, FRAMED_SPLITTERS), inner)) {
      yield { ...joint, text: opening + part.text + closing, tokens: part.tokens + frame.tokens }
    }
  }
}

function jointBetween(previous: Content | undefined, block: Content): Joint {
  const gap = previous?.kind === 'item' && block.kind === 'item' ? '\n' : '\n\n'
  // A colon introduces what follows, so the two are parted last.
  if (previous && 'text' in previous && /[:：]/.test(previous.text.slice(-1))) return { gap, seam: Seam.line }
  return { gap, seam: block.kind === 'item' ? Seam.item : Seam.paragraph }
}
