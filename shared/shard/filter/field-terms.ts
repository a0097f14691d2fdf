/**
 * Metadata values as index terms: the path's length, the path, a type tag, then the value spelt so that terms
 * sort as values do. Every field test is then a few ranges of terms. Changing any of this changes the format.
 */

import type { JsonValue } from '../../wire/filter.ts'
import { TermChars } from '../postings/term-chars.ts'
import { prefixRange, singleTerm, type TermRange, termRange } from '../postings/term-range.ts'
import type { Comparison, FieldTest } from './condition.ts'
import { encloses, isPoint, latitudeBand, type Point } from './geo.ts'

const TAG = { container: 'c', literal: 'l', number: 'n', point: 'p', string: 's' }

/** A double's 64 bits, at the seven that fit in one stored byte. */
const NUMBER_CHARS = 10
const doubleBits = new DataView(new ArrayBuffer(NUMBER_CHARS))

function fieldPrefix(path: string): string {
  return String.fromCharCode(path.length) + path
}

/** Sets a positive double's sign bit and inverts all of a negative one, which makes the bits sort. Or undoes that. */
function flipBits(negative: boolean): void {
  doubleBits.setInt32(0, doubleBits.getInt32(0) ^ (negative ? -1 : 1 << 31))
  if (negative) doubleBits.setInt32(4, ~doubleBits.getInt32(4))
}

function spellNumber(value: number): string {
  doubleBits.setFloat64(0, value === 0 ? 0 : value)
  flipBits(value < 0)
  let spelt = ''
  for (let bit = 0; bit < 64; bit += 7) {
    spelt += String.fromCharCode((doubleBits.getUint16(bit >> 3) >> (9 - (bit & 7))) & 0x7f)
  }
  return spelt
}

function readNumber({ codes }: TermChars, at: number): number {
  const high = (codes[at] << 25) | (codes[at + 1] << 18) | (codes[at + 2] << 11) | (codes[at + 3] << 4)
  const low = (codes[at + 5] << 22) | (codes[at + 6] << 15) | (codes[at + 7] << 8) | (codes[at + 8] << 1)
  doubleBits.setInt32(0, high | (codes[at + 4] >> 3))
  doubleBits.setInt32(4, (codes[at + 4] << 29) | low | (codes[at + 9] >> 6))
  flipBits(high >= 0)
  return doubleBits.getFloat64(0)
}

/** Round numbers end in zeros, and dropping those keeps the order. */
function spellShortNumber(value: number): string {
  const spelt = spellNumber(value)
  let length = spelt.length
  while (spelt.charCodeAt(length - 1) === 0) length--
  return spelt.slice(0, length)
}

function pointOf(term: TermChars): Point {
  const lonStart = term.length - NUMBER_CHARS
  return { lat: readNumber(term, lonStart - NUMBER_CHARS), lon: readNumber(term, lonStart) }
}

export function fieldTerm(path: string, value: JsonValue): string {
  const field = fieldPrefix(path)
  if (typeof value === 'string') return field + TAG.string + value
  if (typeof value === 'number') return field + TAG.number + spellShortNumber(value)
  if (typeof value === 'boolean' || value === null) return field + TAG.literal + String(value)
  if (isPoint(value)) return field + TAG.point + spellNumber(value.lat) + spellNumber(value.lon)
  return field + TAG.container
}

/** What the terms of a field's strings, numbers, booleans and nulls begin with. */
export function scalarPrefixes(path: string): string[] {
  return [TAG.string, TAG.number, TAG.literal].map((tag) => fieldPrefix(path) + tag)
}

/** Undoes `fieldTerm`, for a term that begins with one of `scalarPrefixes`. */
export function scalarOf(path: string, term: string): string | number | boolean | null {
  const spelt = term.slice(path.length + 2)
  const tag = term[path.length + 1]
  if (tag === TAG.number) return readNumber(new TermChars().spell(spelt.padEnd(NUMBER_CHARS, '\0')), 0)
  return tag === TAG.string ? spelt : JSON.parse(spelt)
}

/** The terms of the values that pass `test`. */
export function termRanges(test: FieldTest): TermRange[] {
  const field = fieldPrefix(test.path)
  switch (test.kind) {
    case 'in':
      return [...new Set(test.values)].map((value) => singleTerm(fieldTerm(test.path, value)))
    case 'compare':
      return [comparisonRange(test.path, test.operator, test.bound)]
    case 'prefix':
      return [prefixRange(fieldTerm(test.path, test.prefix))]
    case 'exists':
      return [prefixRange(field)]
    case 'near': {
      const { south, north } = latitudeBand(test.circle)
      const [from, to] = [south, north].map((lat) => field + TAG.point + spellNumber(lat))
      return [{ ...termRange(from, to), accepts: (term) => encloses(test.circle, pointOf(term)) }]
    }
  }
}

function comparisonRange(path: string, operator: Comparison, bound: string | number): TermRange {
  const ofType = prefixRange(fieldPrefix(path) + (typeof bound === 'string' ? TAG.string : TAG.number))
  const equal = singleTerm(fieldTerm(path, bound))
  switch (operator) {
    case '$lt':
      return { from: ofType.from, to: equal.from }
    case '$lte':
      return { from: ofType.from, to: equal.to }
    case '$gt':
      return { from: equal.to, to: ofType.to }
    case '$gte':
      return { from: equal.from, to: ofType.to }
  }
}
