import type { Block } from './block.ts'

/** As `String.split`, without holding every part at once. */
export function* splitLazily(text: string, separator: RegExp): Generator<string> {
  let from = 0
  for (const { 0: match, index } of text.matchAll(separator)) {
    yield text.slice(from, index)
    from = index + match.length
  }
  yield text.slice(from)
}

export function* textBlocks(text: string): Generator<Block> {
  for (const paragraph of splitLazily(text, /\n[^\S\n]*\n/g))
    yield { kind: 'paragraph', text: paragraph.trim() }
}
