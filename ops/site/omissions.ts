import { printable } from '../../node/system/printable.ts'
import { type Notice, noticeLine } from '../sync/ingest-report.ts'

const KEPT_MAX = 1000
const PRINTED_MAX = 50

/** What a public site left out, so that its owner can see that nothing is missing by mistake. */
export class Omissions {
  readonly #notices: Notice[] = []
  readonly #metadata = new Set<string>()
  #count = 0
  #last: Notice | undefined

  add(notice: Notice): void {
    if (this.#last?.path === notice.path && this.#last.place === notice.place) return
    this.#last = notice
    if (++this.#count <= KEPT_MAX) this.#notices.push(notice)
  }

  addMetadata(field: string): void {
    if (this.#metadata.size < KEPT_MAX) this.#metadata.add(field)
  }

  toJSON(): { leftOut: Notice[]; leftOutCount: number; metadataLeftOut: string[] } {
    return { leftOut: this.#notices, leftOutCount: this.#count, metadataLeftOut: [...this.#metadata].sort() }
  }

  /** For standard error. They name fields, never values. */
  lines(): string[] {
    const lines = this.#notices.slice(0, PRINTED_MAX).map((notice) => noticeLine('Left out', notice))
    if (this.#count > PRINTED_MAX)
      lines.push(`Left out ${this.#count - PRINTED_MAX} more; --json lists the first ${KEPT_MAX}.`)
    const fields = this.toJSON().metadataLeftOut
    const names = fields.slice(0, PRINTED_MAX).join(', ') + (fields.length > PRINTED_MAX ? ', …' : '')
    if (fields.length > 0)
      lines.push(
        `Left out the metadata ${names}. To publish or filter on some, name it with --metadata-columns.`,
      )
    return lines.map(printable)
  }
}
