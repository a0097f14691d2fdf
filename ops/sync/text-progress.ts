import type { FileFormat } from '../../documents/formats/file-formats.ts'
import type { ListedFile } from '../../documents/sources/listing.ts'
import { type Progress, startProgress } from '../../node/system/progress.ts'

/** Results come in bursts, so the bar is moved by the clock. A run that ends before the first tick shows none. */
const TICK_MS = 1000

// Rough characters of text per byte on disk, until a file has been read.
const CHARS_PER_BYTE: Partial<Record<FileFormat, number>> = {
  pdf: 0.1,
  docx: 0.2,
  pptx: 0.02,
  xlsx: 2,
  html: 0.2,
}
const GZIP_EXPANSION = 3

function expectedChars({ path, format }: ListedFile, bytes: number): number {
  return bytes * (CHARS_PER_BYTE[format] ?? 1) * (/\.gz$/i.test(path) ? GZIP_EXPANSION : 1)
}

/** Progress through the text that must be embedded, which is what takes the time. */
export class TextProgress {
  #totalChars: number
  #doneChars = 0
  #bar: Progress | undefined
  #timer: NodeJS.Timeout | undefined

  constructor(files: readonly ListedFile[]) {
    this.#totalChars = files.reduce((sum, file) => sum + expectedChars(file, file.sizeBytes), 0)
  }

  show(): void {
    this.#timer = setInterval(() => {
      if (this.#kib(this.#totalChars) === 0) return
      this.#bar ??= startProgress('Ingesting', this.#kib(this.#totalChars), 'KiB of text')
      this.#draw()
    }, TICK_MS)
  }

  /** Corrects the estimate: `bytes` more of the file turned out to hold `chars`. */
  read(file: ListedFile, bytes: number, chars: number): void {
    this.#totalChars += chars - expectedChars(file, bytes)
  }

  /** Text that needed no work leaves the total, or a resumed run would seem about to end. */
  settle(chars: number, wasWritten: boolean): void {
    if (wasWritten) this.#doneChars += chars
    else this.#totalChars -= chars
  }

  stop(): void {
    clearInterval(this.#timer)
    this.#draw()
    this.#bar?.stop()
  }

  #draw(): void {
    this.#bar?.update(this.#kib(this.#doneChars), this.#kib(this.#totalChars))
  }

  #kib(chars: number): number {
    return Math.max(Math.round(chars / 1024), 0)
  }
}
