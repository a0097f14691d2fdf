/** How good a place for a cut, worst first. */
export const Seam = { letter: 0, word: 1, clause: 2, line: 3, sentence: 4, item: 5, paragraph: 6 } as const

export type Seam = (typeof Seam)[keyof typeof Seam]

/** Text that goes into a chunk whole. */
export interface Fragment {
  text: string
  tokens: number
  /** The white space, and the kind of seam, between this fragment and the one before. */
  gap: string
  seam: Seam
}

export interface Room {
  tokens: number
  chars: number
}

/** A cut leaves a chunk at least this full, where the fragments allow. */
const FILL_MIN = 0.5

/** A cut leaves at least this much for the last chunk, where the fragments allow. */
const TAIL_FILL_MIN = 0.2

const HASHED_CHARS = 64

/** FNV-1a. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5
  for (let index = 0; index < Math.min(text.length, HASHED_CHARS); index++) {
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193)
  }
  return hash >>> 0
}

function fillOf(fragment: Fragment, room: Room): number {
  return Math.max(fragment.tokens / room.tokens, (fragment.gap.length + fragment.text.length) / room.chars)
}

/**
 * How many of `fragments` the next chunk takes. Filling each chunk to the brim would let one edit move every later
 * cut. So among the best seams in reach, the text's own hash decides, and cuts fall back into step after an edit.
 */
function chooseCut(fragments: Fragment[], totalFill: number, room: Room): number {
  let tokens = 0
  let chars = 0
  let fill = 0
  let best = { count: 1, rank: -1 }
  for (const [index, fragment] of fragments.entries()) {
    tokens += fragment.tokens
    chars += fragment.text.length + (index === 0 ? 0 : fragment.gap.length)
    fill += fillOf(fragment, room)
    if (tokens > room.tokens || chars > room.chars) break
    const next = fragments[index + 1]
    if (next === undefined) return fragments.length
    let rank = 0
    if (fill >= FILL_MIN) rank = 1
    if (fill >= FILL_MIN && totalFill - fill >= TAIL_FILL_MIN)
      rank = 2 + next.seam + hashOf(next.text) / 2 ** 32
    if (rank >= best.rank) best = { count: index + 1, rank }
  }
  return best.count
}

/** Joins consecutive fragments, each of which fits `room`, into runs that fit it. */
export function* pack(fragments: Iterable<Fragment>, room: Room): Generator<Fragment> {
  const waiting: Fragment[] = []
  let fill = 0
  const takeRun = (): Fragment => {
    const run = waiting.splice(0, chooseCut(waiting, fill, room))
    fill = waiting.reduce((sum, fragment) => sum + fillOf(fragment, room), 0)
    return {
      ...run[0],
      text: run
        .map((fragment, index) => (index === 0 ? fragment.text : fragment.gap + fragment.text))
        .join(''),
      tokens: run.reduce((sum, fragment) => sum + fragment.tokens, 0),
    }
  }
  for (const fragment of fragments) {
    waiting.push(fragment)
    fill += fillOf(fragment, room)
    // Tokens and characters may each fill one room, so beyond two the next cut no longer depends on what follows.
    while (fill > 2 + TAIL_FILL_MIN) yield takeRun()
  }
  while (waiting.length > 0) yield takeRun()
}
