import { NearsideError } from '../base/errors.ts'
import type { ChunkHit } from './best-hits.ts'
import { SlotSet } from './filter/slot-set.ts'
import type { LegHit, Legs, ShardHits, ShardQuery } from './query.ts'
import type { ShardContents } from './shard-format.ts'
import type { SearchEffort } from './vector-search.ts'

function checkCount(name: string, value: number): void {
  if (Number.isInteger(value) && value > 0) return
  throw new NearsideError('invalid_request', `${name} is ${value}; it must be a whole number, 1 or more.`)
}

function checkMargin(margin: number): void {
  if (Number.isFinite(margin) && margin >= 0) return
  throw new NearsideError('invalid_request', `margin is ${margin}; it must be a number, 0 or more.`)
}

/** Runs both legs under the filter, and whatever else the query asks about the documents that it allows. */
export function searchShard(contents: ShardContents, query: ShardQuery, effort: SearchEffort): ShardHits {
  const { ids, chunks, metadata, keywords, vectors } = contents
  const { vector, text, prefix, synonyms, spellcheck, facets, facetFloors, furtherDepth, maxPerDocument } =
    query
  checkCount('depth', query.depth)
  checkCount('maxPerDocument', maxPerDocument ?? 1)
  checkCount('efSearch', effort.efSearch ?? 1)
  checkMargin(effort.margin ?? 0)

  const matches = query.filter && metadata.match(query.filter)
  const documentOf = (slot: number): number => chunks.documentOf(slot)
  const allows = matches && ((slot: number) => matches.has(documentOf(slot)))
  const filter = matches && ((allow: (slot: number) => void) => chunks.forEachIn(matches, allow))
  const language = text === undefined ? undefined : keywords.languageOf(text)
  const toLegHit = ({ slot, score }: ChunkHit): LegHit => ({
    documentId: ids.idOf(documentOf(slot)),
    chunk: chunks.placeOf(slot),
    score,
  })

  function legs(depth: number, onMatch?: (slot: number) => void): Legs {
    const capped = maxPerDocument !== undefined && maxPerDocument < depth
    const perDocument = capped ? { max: maxPerDocument, documentOf } : undefined
    const near = vector ? vectors.search({ vector, depth, perDocument, filter }, effort) : []
    const options = {
      depth,
      prefix,
      synonyms,
      perDocument,
      allows,
      onMatch: facetFloors ? undefined : onMatch,
    }
    const matching = text === undefined ? [] : keywords.search(text, options, language)
    if (onMatch) {
      for (const { slot, score } of near) if (!facetFloors || score >= facetFloors.vector) onMatch(slot)
      for (const { slot, score } of matching) if (facetFloors && score >= facetFloors.keyword) onMatch(slot)
    }
    return { vector: near.map(toLegHit), keyword: matching.map(toLegHit) }
  }

  const counted = facets && new SlotSet(ids.usedSlotEnd())
  const count = counted && ((slot: number) => (!allows || allows(slot)) && counted.add(documentOf(slot)))
  const hits: ShardHits = legs(query.depth, count)
  if (furtherDepth !== undefined) hits.further = legs(furtherDepth)
  if (facets && counted)
    hits.facets = Object.fromEntries(facets.map((path) => [path, metadata.countValues(path, counted)]))
  if (text === undefined || language === undefined) return hits
  const unfinished = prefix ? /[\p{L}\p{M}]+$/u.exec(text.slice(-64))?.[0].toLowerCase() : undefined
  return {
    ...hits,
    language,
    unknownWords: spellcheck && keywords.unknownWords(spellcheck, language, unfinished, allows),
  }
}
