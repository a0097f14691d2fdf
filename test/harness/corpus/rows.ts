import { createReadStream } from 'node:fs'
import { createInterface } from 'node:readline'
import { createGunzip } from 'node:zlib'

/** The first rows of a collection's JSON Lines file, which may be gzipped. */
export async function readRows(file: string, count = Number.POSITIVE_INFINITY) {
  const stored = createReadStream(file)
  const input = file.endsWith('.gz') ? stored.pipe(createGunzip()) : stored
  stored.on('error', (error) => input.destroy(error))
  const rows: Array<{ title: string; text: string }> = []
  for await (const line of createInterface({ input })) if (rows.push(JSON.parse(line)) === count) break
  stored.destroy()
  return rows
}

export async function readTexts(file: string, count: number): Promise<string[]> {
  return (await readRows(file, count)).map(({ text }) => text)
}
