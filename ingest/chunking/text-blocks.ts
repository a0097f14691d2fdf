import type { Block } from './block.ts'

export function* textBlocks(text: string): Generator<Block> {
  for (const paragraph of text.split(/\n[^\S\n]*\n/)) yield { kind: 'paragraph', text: paragraph.trim() }
}
