import { type Joinable, sameHeadings } from './join.ts'

/** "2. Install", "Step 2", "Schritt 2:". Not "2.1 Scope", which numbers a manual's sections. */
const STEP = /^(?:\p{L}{3,8} \d{1,2}(?:[.:)]?\s|:?$)|\d{1,2}[.:)]\s)/u

const isStep = (headings: readonly string[]): boolean => STEP.test(headings.at(-1) ?? '')

/**
 * Whether a reader who was sent to `hit` would count `other` as part of it: the same section, one under it, or,
 * where the sections are numbered steps, the other steps and their introduction.
 */
export function inTopic(hit: Joinable, other: Joinable): boolean {
  const { headings = [] } = hit
  const { headings: others = [] } = other
  if (sameHeadings(hit, other)) return true
  const parent = isStep(headings) ? headings.slice(0, -1) : headings
  if (!parent.every((heading, at) => heading === others[at])) return false
  if (!isStep(headings)) return headings.length > 0
  return others.length === parent.length || isStep(others.slice(0, headings.length))
}
