import { NearsideError } from '../../shared/base/errors.ts'
import type { Collection } from './collection.ts'

export interface SliceOptions {
  /** The most queries. They are spread evenly over the file, since neighbours often share a subject. */
  limit?: number
  /** Moves each pick this many queries on, which gives a sample with no query in common. */
  offset?: number
  /** The corpus's size: the documents judged for those queries, filled up evenly from the others. */
  documents?: number
}

function spreadOver<Item>(items: readonly Item[], count: number, offset = 0): Item[] {
  const length = Math.min(Math.max(0, count), items.length)
  return Array.from({ length }, (_, pick) => items[Math.floor((pick * items.length) / length) + offset])
}

/** The same options always give the same slice. */
export function sliceCollection(whole: Collection, options: SliceOptions): Collection {
  const { limit = Infinity, offset = 0, documents: documentCount = Infinity } = options
  const stride = Math.max(1, Math.floor(whole.queries.length / limit))
  if (offset >= stride) {
    throw new NearsideError(
      'invalid_request',
      `--offset must be below ${stride}, the gap between picks among ${whole.queries.length} queries. Lower it or --limit.`,
    )
  }
  const queries = spreadOver(whole.queries, limit, offset)

  const kept = new Set(queries.flatMap(({ judgements }) => [...judgements.keys()]))
  const others = whole.documents.filter(({ id }) => !kept.has(id))
  const judgedCount = whole.documents.length - others.length
  for (const { id } of spreadOver(others, documentCount - judgedCount)) kept.add(id)
  return { queries, documents: whole.documents.filter(({ id }) => kept.has(id)) }
}
