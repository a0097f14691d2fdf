import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { InvertedIndex } from '../../shared/shard/postings/inverted-index.ts'
import { prefixRange, singleTerm, termRange } from '../../shared/shard/postings/term-range.ts'

const KIND = { name: 'test index', termsVersion: 1 }
const VISIBLE = { length: 1, visible: true }

function restored(pieces, kind = KIND) {
  const index = new InvertedIndex(kind)
  for (const piece of pieces) index.restore(piece)
  return index
}

function frequencies(index, range) {
  const found = new Map()
  index.read([range], { add: (slot, frequency) => found.set(slot, (found.get(slot) ?? 0) + frequency) })
  return found
}

function expectedFrequencies(members, range) {
  const [from, to] = [range.from, range.to].map(({ codes }) => String.fromCharCode(...codes))
  const found = new Map()
  for (const [slot, { terms, visible }] of members) {
    const count = terms.filter((term) => term >= from && term < to).length
    if (visible && count > 0) found.set(slot, count)
  }
  return found
}

function settle(index) {
  while (index.maintain());
  return index
}

/** Skewed like words: a few terms in most members, and most terms in few. */
function skewedTerms(seed, count) {
  return Array.from({ length: count }, (_, index) => {
    const unit = (Math.imul(seed * 131 + index, 0x9e3779b1) >>> 0) / 2 ** 32
    return `t${Math.floor(50_000 ** unit).toString(36)}`
  })
}

describe('InvertedIndex', () => {
  it('agrees with a map through any writes, merges and reloads', () => {
    const term = fc.string({
      unit: fc.constantFrom('a', 'b', '\0', 'é', '猫', '\ud800', '\uffff'),
      maxLength: 4,
    })
    const action = fc.constantFrom(
      'add',
      'add',
      'add',
      'stage',
      'show',
      'remove',
      'maintain',
      'read',
      'reload',
    )
    const step = fc.tuple(action, fc.nat(20), fc.array(term, { maxLength: 30 }), term, term)
    const property = fc.property(fc.array(step, { size: 'medium' }), (steps) => {
      let index = new InvertedIndex(KIND)
      const members = new Map()
      for (const [action, slot, terms, from, to] of steps) {
        if (action === 'add' || action === 'stage') {
          members.set(slot, { terms, visible: action === 'add' })
          index.add(slot, terms, { length: terms.length, visible: action === 'add' })
        } else if (action === 'show') {
          if (members.has(slot)) members.get(slot).visible = true
          index.show(slot)
        } else if (action === 'remove') {
          members.delete(slot)
          index.remove(slot)
        } else if (action === 'maintain') {
          index.maintain()
        } else if (action === 'reload') {
          index = restored(index.serialize())
        } else {
          for (const range of [termRange(from, to), singleTerm(from), prefixRange(`a${to}`)]) {
            expect(frequencies(index, range)).toEqual(expectedFrequencies(members, range))
          }
        }
        const lengths = [...members.values()].filter((one) => one.visible).map((one) => one.terms.length)
        expect([index.visibleCount, index.visibleLength]).toEqual([
          lengths.length,
          lengths.reduce((a, b) => a + b, 0),
        ])
      }
    })
    fc.assert(property, { seed: 4, numRuns: 150 })
  })

  it('stays right, and its size steady, while every slot is replaced during long merges', () => {
    const index = new InvertedIndex(KIND)
    const members = new Map()
    const ranges = [singleTerm('t1'), singleTerm('tzz'), prefixRange('t2'), termRange('t5', 'tm')]
    let freshBytes = 0
    for (let write = 0; write < 12_000; write++) {
      const slot = write < 3000 ? write : (write * 7919) % 3000
      const member = { terms: skewedTerms(write, 40), visible: write % 9 !== 0 }
      members.set(slot, member)
      index.add(slot, member.terms, { length: 40, visible: member.visible })
      if (write === 2999) freshBytes = settle(index).bytes
      if (write % 1499 !== 0) continue
      for (const range of ranges)
        expect(frequencies(index, range)).toEqual(expectedFrequencies(members, range))
    }
    expect(settle(index).bytes).toBeLessThan(freshBytes * 1.3)
  })

  it('holds more members than one segment can', () => {
    const index = new InvertedIndex(KIND)
    for (let slot = 0; slot < 140_000; slot++) index.add(slot, ['all', `in${slot % 1000}`], VISIBLE)
    index.remove(139_007)
    const copy = restored(settle(index).serialize())
    expect(frequencies(copy, singleTerm('all')).size).toBe(139_999)
    expect(frequencies(copy, singleTerm('in7')).size).toBe(139)
  })

  it('frees what was removed', () => {
    const index = new InvertedIndex(KIND)
    expect(index.bytes).toBeLessThan(1000)
    for (let slot = 0; slot < 1000; slot++) index.add(slot, skewedTerms(slot, 100), VISIBLE)
    const fullBytes = settle(index).bytes
    for (let slot = 10; slot < 1000; slot++) index.remove(slot)
    expect(settle(index).bytes).toBeLessThan(fullBytes / 5)
  })

  it('stores nothing of a removed member, even before maintenance', () => {
    const index = new InvertedIndex(KIND)
    for (let slot = 0; slot < 100; slot++) index.add(slot, [slot === 50 ? 'marmalade' : 'toast'], VISIBLE)
    const stored = () => Buffer.concat([...index.serialize()])
    expect(stored().includes('marmalade')).toBe(true)
    index.remove(50)
    expect(stored().includes('marmalade')).toBe(false)
  })

  it('serializes the state at the call while writes go on', () => {
    const index = new InvertedIndex(KIND)
    for (let slot = 0; slot < 20; slot++) index.add(slot, ['old'], VISIBLE)
    index.remove(0)
    const pieces = index.serialize()
    for (let slot = 0; slot < 20; slot++) index.add(slot, ['new'], VISIBLE)
    settle(index)
    const copy = restored(pieces)
    expect(frequencies(copy, singleTerm('old')).size).toBe(19)
    expect(frequencies(copy, singleTerm('new')).size).toBe(0)
  })

  it('refuses terms made by later rules, and pieces out of place', () => {
    const index = new InvertedIndex(KIND)
    index.add(0, ['fern'], VISIBLE)
    const [header, roster, page] = index.serialize()
    const [later] = new InvertedIndex({ ...KIND, termsVersion: 2 }).serialize()
    expect(() => restored([later])).toThrow(
      expect.objectContaining({ code: 'unsupported_format', message: expect.stringMatching(/1\.2.*1\.1/) }),
    )
    for (const pieces of [
      [roster],
      [header, page],
      [header, roster, roster],
      [header, roster.subarray(0, 4)],
    ]) {
      expect(() => restored(pieces)).toThrow(expect.objectContaining({ code: 'corrupt_data' }))
    }
  })
})
