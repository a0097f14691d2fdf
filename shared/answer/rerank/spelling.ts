/** Shorter words are often one edit from another real word. */
const CORRECTED = /^\p{L}{5,}$/u

function isOneEditApart(a: string, b: string): boolean {
  if (Math.abs(a.length - b.length) > 1) return false
  let at = 0
  while (at < a.length && a[at] === b[at]) at += 1
  const same = (skipA: number, skipB: number): boolean => a.slice(at + skipA) === b.slice(at + skipB)
  return same(1, 1) || same(1, 0) || same(0, 1) || (a[at] === b[at + 1] && a[at + 1] === b[at] && same(2, 2))
}

/** The term or, if none of the sets has it, one of theirs that it may be a slip for. */
export function spellingAmong(term: string, termSets: ReadonlyArray<ReadonlySet<string>>): string {
  if (!CORRECTED.test(term) || termSets.some((terms) => terms.has(term))) return term
  for (const terms of termSets) {
    for (const known of terms) if (known[0] === term[0] && isOneEditApart(term, known)) return known
  }
  return term
}
