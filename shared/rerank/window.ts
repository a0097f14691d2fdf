import type { ReadPassage } from './reading.ts'

const CHARS_MAX = 700
const SHARE_WANTED = 0.95

/**
 * The passage's likeliest pieces, in their own order, after its label. It is one sentence when the query's words
 * point clearly to one, and grows as they point less. The best piece is always there.
 */
export function bestWindow({ text, label, pieces }: ReadPassage): string {
  const chosen = []
  let chars = 0
  let share = 0
  for (const piece of pieces.toSorted((a, b) => b.share - a.share)) {
    const length = piece.end - piece.start
    if (chosen.length > 0 && (share >= SHARE_WANTED || chars + length > CHARS_MAX)) break
    chosen.push(piece)
    chars += length
    share += piece.share
  }
  const window = chosen.sort((a, b) => a.start - b.start).map(({ start, end }) => text.slice(start, end))
  return [label, window.join(' ')].filter(Boolean).join('\n')
}
