/** The child process of a `ReaderPool`. It reads one file at a time, and sends its documents as they are asked for. */

import { Worker } from 'node:worker_threads'
import { messageOf } from '../../shared/base/errors.ts'
import { extract } from '../formats/extract.ts'
import type { Extraction, ExtractOptions } from '../formats/extracted.ts'
import { FileBytes } from '../formats/file-bytes.ts'
import type { FileFormat } from '../formats/file-formats.ts'

const BATCH_DOCUMENTS_MAX = 500

export interface ReadTask {
  path: string
  bytes: Uint8Array | undefined
  format: FileFormat
  options: Omit<ExtractOptions, 'signal'>
}

export interface ReadBatch {
  extractions: Extraction[]
  isLast: boolean
  /** Why the rest cannot be read. */
  reason?: string
}

// A heap limit does not count buffers, and a parser that loops never yields. So another thread watches the
// whole process, and also ends it if its parent has gone.
const WATCHDOG = `
  const [bytesMax, parent] = require('node:worker_threads').workerData
  setInterval(() => {
    if (process.memoryUsage.rss() > bytesMax) process.kill(process.pid, 'SIGKILL')
    try { process.kill(parent, 0) } catch { process.kill(process.pid, 'SIGKILL') }
  }, 25)`
new Worker(WATCHDOG, { eval: true, workerData: [Number(process.argv[2]), process.ppid] }).unref()

let reading: AsyncGenerator<Extraction> | undefined

async function nextBatch(): Promise<ReadBatch> {
  const extractions: Extraction[] = []
  try {
    for (let next = await reading?.next(); next && !next.done; next = await reading?.next()) {
      if (extractions.push(next.value) === BATCH_DOCUMENTS_MAX) return { extractions, isLast: false }
    }
    return { extractions, isLast: true }
  } catch (error) {
    // A system error's message goes on with the call and the path.
    const reason = messageOf(error).replace(/^E[A-Z]+: ([^,]+),.*/s, 'it cannot be opened: $1')
    return { extractions, isLast: true, reason }
  }
}

process.on('message', async (task: ReadTask | 'more') => {
  if (task !== 'more') reading = extract(new FileBytes(task.path, task.bytes), task.format, task.options)
  process.send?.(await nextBatch())
})
// Ctrl-C reaches the whole process group, and is the parent's to act on.
process.on('SIGINT', () => {})
