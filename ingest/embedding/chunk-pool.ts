import { Piscina } from 'piscina'
import type { PreparedModel } from '../../node/models/prepared-model.ts'
import type { Resources } from '../../node/server/resources.ts'
import { packagePath } from '../../node/system/package-path.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { ChunkReply, ChunkTask, ThreadSetup } from './chunk-thread.ts'
import type { IngestModel } from './models.ts'

// A longer document can take seconds, so it has threads of its own, which no short one waits for.
const SHORT_CHARS_MAX = 128 * 1024
// A tenant chunks one document at a time, so with two threads it never holds up another.
const THREADS_MAX = 2
const THREAD_IDLE_MS = 30_000

function openThreads(
  setup: ThreadSetup,
  minThreads: number,
  resources: Resources,
): Piscina<ChunkTask, ChunkReply> {
  const threads = new Piscina<ChunkTask, ChunkReply>({
    filename: packagePath('dist/ingest/embedding/chunk-thread.js'),
    workerData: setup,
    minThreads,
    maxThreads: THREADS_MAX,
    idleTimeout: THREAD_IDLE_MS,
    execArgv: [],
    recordTiming: false,
  })
  // A thread that dies fails its own task; unheard, the event would end the process.
  threads.on('error', () => {})
  return resources.keep(threads, () => threads.destroy())
}

/** Chunks on threads, which close with `resources`. */
export function openChunker(prepared: PreparedModel, resources: Resources): IngestModel['chunk'] {
  const short = openThreads({ prepared, background: false }, 1, resources)
  const long = openThreads({ prepared, background: true }, 0, resources)
  return async (document, { chunksMax, signal }) => {
    const task = { document, chunksMax }
    // An abort kills the thread, which only a long document is worth.
    const running = document.text.length > SHORT_CHARS_MAX ? long.run(task, { signal }) : short.run(task)
    const reply = await running.catch((cause) => {
      throw new NearsideError('unavailable', `A chunking thread failed: ${messageOf(cause)}`, { cause })
    })
    if ('code' in reply) throw new NearsideError(reply.code, reply.detail)
    return reply.chunks
  }
}
