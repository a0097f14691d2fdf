import { utf8Length } from '../../wire/names.ts'
import type { ReadPassage } from './reading.ts'

/** In bytes, because a script that takes more of them for a character takes more tokens too. */
const BYTES_MAX = 700
const SHARE_WANTED = 0.95

/**
 * The passage's likeliest pieces, in their own order, after its label. It is one sentence when the query's words
 * point clearly to one, and grows as they point less. The best piece is always there.
 */
export function bestWindow({ text, label, pieces }: ReadPassage): string {
  const chosen = []
  let bytes = 0
  let share = 0
  for (const piece of pieces.toSorted((a, b) => b.share - a.share)) {
    const length = utf8Length(text.slice(piece.start, piece.end))
    if (chosen.length > 0 && (share >= SHARE_WANTED || bytes + length > BYTES_MAX)) break
    chosen.push(piece)
    bytes += length
    share += piece.share
  }
  const window = chosen.sort((a, b) => a.start - b.start).map(({ start, end }) => text.slice(start, end))
  return [label, window.join(' ')].filter(Boolean).join('\n')
}
