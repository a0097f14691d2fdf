import { InvertedIndex } from '../postings/inverted-index.ts'
import type { PostingSink } from '../postings/page-reader.ts'
import { type Condition, parseFilter } from './condition.ts'
import { fieldTerm, termRanges } from './field-terms.ts'
import { forEachField } from './fields.ts'
import type { Filter, Metadata } from './filter.ts'
import { SlotSet } from './slot-set.ts'

/** Covers `fields.ts` and `field-terms.ts`, which decide the stored terms. */
const FIELD_TERMS_VERSION = 1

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

  /** The occupied slots that match, in a set that the caller may keep. */
  match(filter: Filter): SlotSet {
    let occupied: SlotSet | undefined
    const everything = (): SlotSet => {
      occupied ??= this.#occupiedSlots()
      return occupied.copy()
    }
    return this.#evaluate(parseFilter(filter), everything)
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

  #occupiedSlots(): SlotSet {
    const slots = new SlotSet(this.#postings.slotLimit)
    this.#postings.forEachVisible((slot) => slots.add(slot))
    return slots
  }

  #evaluate(condition: Condition, everything: () => SlotSet): SlotSet {
    switch (condition.kind) {
      case 'and':
      case 'or': {
        const [first, ...others] = condition.operands
        const matches = first ? this.#evaluate(first, everything) : everything()
        for (const operand of others) {
          if (condition.kind === 'or') matches.unite(this.#evaluate(operand, everything))
          else matches.intersect(this.#evaluate(operand, everything))
        }
        return matches
      }
      case 'not': {
        const matches = everything()
        matches.subtract(this.#evaluate(condition.operand, everything))
        return matches
      }
      default: {
        const matches = new SlotSet(this.#postings.slotLimit)
        this.#postings.read(termRanges(condition), matches satisfies PostingSink)
        return matches
      }
    }
  }
}
