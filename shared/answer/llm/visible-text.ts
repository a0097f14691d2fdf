const OPENING = '<think>'
const CLOSING = '</think>'

/**
 * Drops what precedes an answer: blank space, and the `<think>` block that a reasoning model writes into
 * its content when the server has no reasoning parser.
 */
export class VisibleText {
  /** Whether a block was dropped. */
  reasoned = false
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
      this.reasoned = true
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

/**
 * The answer alone, if reasoning came first with no opening tag, as when a chat template has written that
 * itself. It cannot be known until the closing tag, so a stream has shown it by then. A tag that is in
 * `given`, the sources and the question, is taken for a quotation.
 */
export function afterUntaggedReasoning(text: string, given: string): string | undefined {
  const closesAt = text.indexOf(CLOSING)
  if (closesAt === -1 || given.includes(CLOSING)) return undefined
  const before = text.slice(0, closesAt)
  const isInCode = before.split('`').length % 2 === 0
  if (isInCode || before.includes(OPENING)) return undefined
  return text.slice(closesAt + CLOSING.length).trimStart() || undefined
}
