/** Joins a draft with what someone else has saved meanwhile. Metadata goes by key, so that no edit undoes a change of ACL. */

import type { Typed } from './draft-form.ts'
import { objectIn } from './filter-field.ts'

type Fields = Map<string, unknown>

function metadataOf({ metadata }: Typed): Fields {
  return new Map(Object.entries(objectIn(metadata, 'metadata') ?? {}))
}

function othersOf({ metadata: _metadata, ...others }: Typed): Fields {
  return new Map(Object.entries(others))
}

function changedIn(after: Fields, before: Fields): string[] {
  const names = new Set([...before.keys(), ...after.keys()])
  return [...names].filter((name) => JSON.stringify(before.get(name)) !== JSON.stringify(after.get(name)))
}

/** What was not edited takes their value. Without an `original`, all of the draft is an edit. */
export function mergedDraft(original: Typed | undefined, mine: Typed, theirs: Typed): Typed {
  if (original === undefined) return mine
  const merged = (fieldsOf: (typed: Typed) => Fields): object => {
    const own = fieldsOf(mine)
    const edits = changedIn(own, fieldsOf(original)).map((name) => [name, own.get(name)])
    return Object.fromEntries([...fieldsOf(theirs), ...edits])
  }
  const metadata = JSON.stringify(merged(metadataOf), null, 2)
  return { ...mine, ...merged(othersOf), metadata: metadata === '{}' ? '' : metadata }
}

/** The fields and keys that both have changed. */
export function overwritten(original: Typed, mine: Typed, theirs: Typed): string[] {
  return [othersOf, metadataOf].flatMap((fieldsOf) => {
    const [before, own, their] = [original, mine, theirs].map(fieldsOf)
    const isChanged = (name: string): boolean =>
      changedIn(their, before).includes(name) && changedIn(their, own).includes(name)
    return changedIn(own, before).filter(isChanged)
  })
}
