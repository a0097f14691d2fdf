import { readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { TestStack } from '../harness/stack.ts'

export type Edit = (bytes: Buffer) => Buffer

function offsetOf(bytes: Buffer, text: string) {
  const at = bytes.lastIndexOf(text)
  if (at < 0) throw new Error(`The block does not hold "${text}".`)
  return at
}

/** Drops the file from the last place that holds `text` on. */
export const cutAt =
  (text: string): Edit =>
  (bytes) =>
    bytes.subarray(0, offsetOf(bytes, text))

/** Flips a bit in the last place that holds `text`. */
export const flipAt =
  (text: string): Edit =>
  (bytes) => {
    bytes[offsetOf(bytes, text)] ^= 1
    return bytes
  }

/** The newest block file of a stream, in the folder of whichever account has it. */
export function lastBlock(storeDir: string, stream: string) {
  const blocks = readdirSync(storeDir, { recursive: true, encoding: 'utf8' }).filter(
    (path) => path.includes(join(stream, 'msgs')) && path.endsWith('.blk'),
  )
  return join(storeDir, blocks.sort((a, b) => a.localeCompare(b, 'en', { numeric: true })).at(-1))
}

/**
 * Edits streams' files while NATS is down. After SIGTERM it trusts its index and skips a damaged message;
 * after SIGKILL it reads the file, and drops everything from the damage on.
 */
export async function damageFiles(
  stack: TestStack,
  edits: Record<string, Edit>,
  { signal = 'SIGTERM', ingestRuns = false }: { signal?: NodeJS.Signals; ingestRuns?: boolean } = {},
) {
  // A request that is under way when NATS stops takes five seconds to fail.
  if (!ingestRuns) await stack.ingest.stop()
  await stack.nats.current.stop(signal)
  for (const [stream, edit] of Object.entries(edits)) {
    const path = lastBlock(stack.data.path('nats'), stream)
    writeFileSync(path, edit(readFileSync(path)))
  }
  await stack.nats.restart()
  if (!ingestRuns) await stack.ingest.restart()
}
