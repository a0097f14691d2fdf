import { type Progress, startProgress } from '../progress.ts'

/** A run that ends sooner than this needs no bar. */
const BAR_DELAY_MS = 1000

/** Progress through the files' bytes, since the number of documents in them is not known ahead. */
export function startByteProgress(totalBytes: number): { advance(bytes: number): void; stop(): void } {
  const toKib = (bytes: number): number => Math.ceil(Math.min(bytes, totalBytes) / 1024)
  let bar: Progress | undefined
  let doneBytes = 0
  const timer = setTimeout(() => {
    bar = startProgress('Ingesting', toKib(totalBytes), 'KiB')
    bar.update(toKib(doneBytes))
  }, BAR_DELAY_MS)
  return {
    advance(bytes) {
      doneBytes += bytes
      bar?.update(toKib(doneBytes))
    },
    stop() {
      clearTimeout(timer)
      bar?.stop()
    },
  }
}
