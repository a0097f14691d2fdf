import type { ReadPassage } from './reading.ts'

/** The passage's likeliest pieces, in their own order, within about `charsMax`. The best is always there. */
export function bestWindow(
  { text, label, pieces }: ReadPassage,
  charsMax: number,
  shareWanted: number,
): string {
  const chosen = []
  let chars = 0
  let share = 0
  for (const piece of pieces.toSorted((a, b) => b.share - a.share)) {
    const length = piece.end - piece.start
    if (chosen.length > 0 && (share >= shareWanted || chars + length > charsMax)) break
    chosen.push(piece)
    chars += length
    share += piece.share
  }
  const window = chosen.sort((a, b) => a.start - b.start).map(({ start, end }) => text.slice(start, end))
  return [label, window.join(' ')].filter(Boolean).join('\n')
}
