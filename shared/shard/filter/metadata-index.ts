import { NearsideError } from '../../base/errors.ts'
import type { Filter, Metadata } from '../../wire/filter.ts'
import type { Facet } from '../../wire/search.ts'
import { InvertedIndex } from '../postings/inverted-index.ts'
import { decodeAll, decoded } from '../postings/posting-list.ts'
import { type Condition, parseFilter } from './condition.ts'
import { fieldTerm, scalarOf, scalarPrefixes, termRanges } from './field-terms.ts'
import { forEachField } from './fields.ts'
import { SlotSet } from './slot-set.ts'

/** Covers `fields.ts` and `field-terms.ts`, which decide the stored terms. */
const FIELD_TERMS_VERSION = 1

/**
 * Hundreds of wide ranges in one filter would hold up every other tenant of the isolate for seconds. A filter may
 * read this many entries, and one more for each byte of the index, which is more than any single test can read.
 */
const FILTER_WORK_BASE = 4_000_000

/** Ten times what a reply shows, so that the sum over shards is exact for all but the rarest values. */
const SHARD_FACET_VALUES_MAX = 1000

/** What the tests of one filter share. */
interface Evaluation {
  workLeft: number
  occupied?: SlotSet
}

/**
 * Finds the documents that match a filter, by their slot numbers. Every value of every field is indexed, so
 * no schema is needed, and a test costs in proportion to the values that pass it.
 */
export class MetadataIndex {
  readonly #postings = new InvertedIndex({ name: 'metadata index', termsVersion: FIELD_TERMS_VERSION })

  get bytes(): number {
    return this.#postings.bytes
  }

  /** Replaces whatever the slot held. */
  set(slot: number, metadata: Metadata): void {
    const terms = new Set<string>()
    forEachField(metadata, (path, value) => terms.add(fieldTerm(path, value)))
    this.#postings.add(slot, [...terms], { length: 0, visible: true })
  }

  remove(slot: number): void {
    this.#postings.remove(slot)
  }

  /** The occupied slots that match, in a set that the caller may keep. Can throw `limit_exceeded`. */
  match(filter: Filter): SlotSet {
    return this.#evaluate(parseFilter(filter), { workLeft: FILTER_WORK_BASE + this.bytes })
  }

  /** How many of `documents` have each value of a field, commonest first. */
  countValues(path: string, documents: SlotSet): Facet {
    const counts = new Map<string, number>()
    const dictionary = this.#postings.dictionary()
    for (const prefix of scalarPrefixes(path)) {
      for (const list of dictionary.startingWith(prefix)) {
        const { roster } = list.segment
        let count = 0
        for (let at = decodeAll(list) - 1; at >= 0; at--)
          count += Number(documents.has(roster[decoded.ordinals[at]]))
        if (count > 0) counts.set(list.term, (counts.get(list.term) ?? 0) + count)
      }
    }
    const commonest = [...counts]
      .sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1))
      .slice(0, SHARD_FACET_VALUES_MAX)
    return commonest.map(([term, count]) => ({ value: scalarOf(path, term), count }))
  }

  /** Does one short slice of merging, and says whether there was any to do. */
  maintain(): boolean {
    return this.#postings.maintain()
  }

  /** The index as it is at this call, in small pieces. Nothing of a removed document is in them. */
  serialize(): Iterable<Uint8Array> {
    return this.#postings.serialize()
  }

  /** Give a new index each piece of `serialize`, in order. */
  restore(piece: Uint8Array): void {
    this.#postings.restore(piece)
  }

  #everything(evaluation: Evaluation): SlotSet {
    if (!evaluation.occupied) {
      const slots = new SlotSet(this.#postings.slotLimit)
      this.#postings.forEachVisible((slot) => slots.add(slot))
      evaluation.occupied = slots
    }
    return evaluation.occupied.copy()
  }

  #evaluate(condition: Condition, evaluation: Evaluation): SlotSet {
    switch (condition.kind) {
      case 'and':
      case 'or': {
        const [first, ...others] = condition.operands
        const matches = first ? this.#evaluate(first, evaluation) : this.#everything(evaluation)
        for (const operand of others) {
          if (condition.kind === 'or') matches.unite(this.#evaluate(operand, evaluation))
          else matches.intersect(this.#evaluate(operand, evaluation))
        }
        return matches
      }
      case 'not': {
        const matches = this.#everything(evaluation)
        matches.subtract(this.#evaluate(condition.operand, evaluation))
        return matches
      }
      default: {
        const matches = new SlotSet(this.#postings.slotLimit)
        evaluation.workLeft -= this.#postings.read(termRanges(condition), matches)
        if (evaluation.workLeft >= 0) return matches
        throw new NearsideError(
          'limit_exceeded',
          '"filter" has too many tests that each match much of this tenant: merge or drop the widest ranges.',
        )
      }
    }
  }
}
