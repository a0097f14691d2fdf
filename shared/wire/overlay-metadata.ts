import type { Metadata } from './filter.ts'

/**
 * `given` in place of the fields of `own` that it names. A filter reads `a.b` and `{a: {b}}` alike, so a field in
 * the other spelling goes too: it could widen an ACL.
 */
export function overlayMetadata(own: Metadata, given: Metadata = {}): Metadata {
  const names = Object.keys(given)
  const clashes = (field: string): boolean =>
    names.some((name) => `${field}.`.startsWith(`${name}.`) || name.startsWith(`${field}.`))
  const kept = Object.entries(own).filter(([field]) => !clashes(field))
  return Object.fromEntries([...kept, ...Object.entries(given)])
}
