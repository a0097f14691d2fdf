import { execFileSync } from 'node:child_process'
import { readFileSync, writeFileSync } from 'node:fs'
import type { PreparedModel } from '../../node/models/prepare.ts'
import { embedRequest, startModelEdge } from '../../test/harness/inference/edge.ts'
import { timeMs } from '../support/timing.ts'

export interface ColdStart {
  firstVectorMs: number
  /** What the model counts against the isolate's budget. */
  heldBytes: number
  /** How far workerd's resident memory rose, its own executable apart. Measured on Linux only. */
  peakBytes: number | undefined
}

/** Watches the workerd that this process started last. */
function watchMemory(): () => number {
  const pid = execFileSync('pgrep', ['-n', '-P', String(process.pid), 'workerd'])
    .toString()
    .trim()
  const bytesOf = (field: string): number =>
    1024 * Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1])
  // Resets the high-water mark.
  writeFileSync(`/proc/${pid}/clear_refs`, '5')
  const before = bytesOf('VmRSS') - bytesOf('RssFile')
  return () => bytesOf('VmHWM') - bytesOf('RssFile') - before
}

/** The first request to a fresh workerd: it reads and checks the model, compiles the WASM, and embeds. */
export async function coldStart(model: PreparedModel, query: string): Promise<ColdStart> {
  const edge = await startModelEdge(model)
  try {
    const peak = process.platform === 'linux' ? watchMemory() : undefined
    const firstVectorMs = await timeMs(() => edge.embed(model, [query]))
    const peakBytes = peak?.()
    return { firstVectorMs, peakBytes, heldBytes: await edge.call('/bytes', embedRequest(model, [])) }
  } finally {
    await edge.close()
  }
}
