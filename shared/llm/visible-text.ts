const OPENING = '<think>'
const CLOSING = '</think>'

/**
 * Drops what precedes an answer: blank space, and the `<think>` block that a reasoning model writes into
 * its content when the server has no reasoning parser.
 */
export class VisibleText {
  #held = ''
  #place: 'before' | 'thinking' | 'answer' = 'before'

  push(text: string): string {
    if (this.#place === 'answer') return text
    const pending = this.#held + text
    this.#held = ''
    if (this.#place === 'thinking') {
      const closesAt = pending.indexOf(CLOSING)
      if (closesAt === -1) this.#held = pending.slice(-CLOSING.length)
      else this.#place = 'before'
      return closesAt === -1 ? '' : this.push(pending.slice(closesAt + CLOSING.length))
    }
    const start = pending.trimStart()
    if (start.startsWith(OPENING)) {
      this.#place = 'thinking'
      return this.push(start)
    }
    if (OPENING.startsWith(start)) this.#held = start
    else this.#place = 'answer'
    return this.#place === 'answer' ? start : ''
  }

  /** What was held back in case it opened a block. */
  flush(): string {
    return this.#place === 'before' ? this.#held : ''
  }
}
