import { Piscina } from 'piscina'
import { messageOf } from '../../shared/base/errors.ts'
import type { BinaryResult, BinaryTask } from './binary-thread.ts'
import { type Extracted, unreadable } from './extracted.ts'
import { type FileBytes, MIB } from './file-bytes.ts'

const FILE_BYTES_MAX = 256 * MIB
const HEAP_MIB_MAX = 2048
const READING_MS_MAX = 180_000
const IDLE_THREAD_MS = 5000

// Tests import this file as TypeScript, but a thread can only start from the build.
const THREAD_FOLDER = import.meta.url.endsWith('.ts') ? '../../dist/documents/formats/' : './'

let pool: Piscina<BinaryTask, BinaryResult> | undefined

/** Parses on a thread, so that a file which makes the parser loop or swell costs only that file. */
export async function extractBinary(
  file: FileBytes,
  format: BinaryTask['format'],
  signal: AbortSignal | undefined,
): Promise<Extracted> {
  const bytes = await file.whole(FILE_BYTES_MAX)
  if (bytes.length === 0) throw unreadable('it has no bytes; copy or download it again')
  pool ??= new Piscina({
    filename: new URL(`${THREAD_FOLDER}binary-thread.js`, import.meta.url).href,
    minThreads: 0,
    maxThreads: 1,
    idleTimeout: IDLE_THREAD_MS,
    atomics: 'disabled',
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB_MAX },
  })
  const timeout = AbortSignal.timeout(READING_MS_MAX)
  const result = await pool
    .run({ format, bytes }, { signal: AbortSignal.any(signal ? [signal, timeout] : [timeout]) })
    .catch((error: unknown) => {
      signal?.throwIfAborted()
      const cause = timeout.aborted ? `it takes more than ${READING_MS_MAX / 1000} s` : messageOf(error)
      throw unreadable(`reading it was given up: ${cause}`, error)
    })
  if ('reason' in result) throw unreadable(result.reason)
  return result.document
}
