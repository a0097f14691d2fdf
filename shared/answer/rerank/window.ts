import { utf8Length } from '../../wire/names.ts'
import type { AnalysedPassage } from './analysed-passages.ts'

/** In bytes, because a script that takes more of them for a character takes more tokens too. */
const BYTES_MAX = 600
const SHARE_WANTED = 0.95

/**
 * The passage's likeliest fragments, in their own order, after its label. It is one sentence when the query's words
 * point clearly to one, and grows as they point less. The best fragment is always there.
 */
export function bestWindow({ text, label, fragments }: AnalysedPassage): string {
  const chosen = []
  let bytes = 0
  let share = 0
  for (const fragment of fragments.toSorted((a, b) => b.share - a.share)) {
    const length = utf8Length(text.slice(fragment.start, fragment.end))
    if (chosen.length > 0 && (share >= SHARE_WANTED || bytes + length > BYTES_MAX)) break
    chosen.push(fragment)
    bytes += length
    share += fragment.share
  }
  const window = chosen.sort((a, b) => a.start - b.start).map(({ start, end }) => text.slice(start, end))
  return [label, window.join(' ')].filter(Boolean).join('\n')
}
