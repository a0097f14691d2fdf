import { readFileSync } from 'node:fs'

/** A fixture lists the pieces of `serialize` in hex. */
export function restoreFixture(index, name: string) {
  const pieces = JSON.parse(readFileSync(new URL(`../fixtures/${name}`, import.meta.url), 'utf8'))
  for (const piece of pieces) index.restore(Buffer.from(piece, 'hex'))
  return index
}
