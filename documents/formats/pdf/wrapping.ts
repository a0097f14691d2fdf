const WORD = /\p{L}+(?:-\p{L}+)*/gu
/** Words that follow a hyphen more often than they end a longer word. */
const COMPOUND_END =
  /^(?:free|based|proof|friendly|related|specific|defined|known|made|term|level|party|only|in|up|off|out)$/

/** Joins wrapped lines. Whether a hyphen at the end belongs to the word is learnt from the rest of the document. */
export function lineJoiner(allLines: string[]): (lines: string[]) => string {
  const words = new Set<string>()
  for (const [at, line] of allLines.entries()) {
    const found = line.toLowerCase().match(WORD) ?? []
    // The halves of a broken word are no evidence.
    const whole = found.slice(allLines[at - 1]?.endsWith('-') ? 1 : 0, line.endsWith('-') ? -1 : undefined)
    for (const word of whole) words.add(word)
  }

  function keepsHyphen(head: string, tail: string): boolean {
    if (words.has(`${head}-${tail}`) || words.has(head + tail)) return !words.has(head + tail)
    const areWords = head.length > 3 && tail.length > 3 && words.has(head) && words.has(tail)
    return areWords || COMPOUND_END.test(tail) || `${head}${tail}`.includes('-')
  }

  function join(text: string, next: string): string {
    const end = text.slice(-64)
    if (/\p{Ll}[-\u00ad]$/u.test(end) && /^\p{Ll}/u.test(next)) {
      const [head = '', tail = ''] = [end.toLowerCase().match(WORD)?.at(-1), next.match(WORD)?.[0]]
      return (end.endsWith('-') && keepsHyphen(head, tail) ? text : text.slice(0, -1)) + next
    }
    return /\S-$|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}。、，]$/u.test(end)
      ? text + next
      : `${text} ${next}`
  }
  return (lines) => (lines.length === 0 ? '' : lines.reduce(join))
}
