import { PageReader } from '../postings/page-reader.ts'
import type { PostingList } from '../postings/posting-list.ts'
import type { Segment } from '../postings/segment.ts'
import { TermChars } from '../postings/term-chars.ts'
import { MARKS } from './chunk-terms.ts'

/**
 * The stored spellings within `editsMax` of `word`, where swapping two neighbours is one edit. It walks the sorted
 * terms with a row of edit distances for each letter, and jumps past every beginning that is already too far.
 * Only terms that begin with `start` are looked at.
 */
export function* nearWords(
  segment: Segment,
  word: string,
  editsMax: number,
  start = '',
): Generator<{ list: PostingList; edits: number }> {
  const reader = new PageReader(segment.pages)
  const target = new TermChars()
  const seek = (term: string): void => reader.seek(target.spell(term))
  const within = MARKS.spelling + start
  const rows = [Array.from({ length: word.length + 1 }, (_, at) => at)]
  const letters: number[] = []
  for (seek(within); !reader.done; ) {
    const { codes, length } = reader.term
    for (let at = 0; at < within.length; at++) if (at >= length || codes[at] !== within.charCodeAt(at)) return
    let depth = 0
    while (depth < letters.length && depth + 1 < length && letters[depth] === codes[depth + 1]) depth++
    let isTooFar = false
    for (letters.length = depth; depth + 1 < length && !isTooFar; depth++) {
      letters.push(codes[depth + 1])
      isTooFar = fillRow(rows, letters, word) > editsMax
    }
    if (isTooFar) {
      const last = letters.pop() ?? 0
      const next = nextUseful(last, rows[depth - 1], word, editsMax)
      seek(MARKS.spelling + String.fromCharCode(...letters, next) + (next === 0xffff ? '\uffff' : ''))
      continue
    }
    const edits = rows[depth][word.length]
    if (edits <= editsMax) yield { list: reader.listIn(segment, reader.term.toString()), edits }
    reader.next()
  }
}

/** Adds the row for the last of `letters`, and returns its least distance. */
function fillRow(rows: number[][], letters: readonly number[], word: string): number {
  const depth = letters.length
  const [above, letter] = [rows[depth - 1], letters[depth - 1]]
  rows[depth] ??= []
  const row = rows[depth]
  row[0] = depth
  let least = depth
  for (let at = 1; at <= word.length; at++) {
    const own = word.charCodeAt(at - 1)
    row[at] = Math.min(above[at] + 1, row[at - 1] + 1, above[at - 1] + Number(own !== letter))
    if (depth > 1 && at > 1 && own === letters[depth - 2] && word.charCodeAt(at - 2) === letter) {
      row[at] = Math.min(row[at], rows[depth - 2][at - 2] + 1)
    }
    least = Math.min(least, row[at])
  }
  return least
}

/** A letter failed, so no edit was left: only one of the word's own letters can do better. */
function nextUseful(failed: number, above: readonly number[], word: string, editsMax: number): number {
  let next = 0xffff
  for (let at = 0; at < word.length; at++) {
    const isInReach = above[at] <= editsMax || above[at + 1] <= editsMax
    if (isInReach && word.charCodeAt(at) > failed) next = Math.min(next, word.charCodeAt(at))
  }
  return next
}
