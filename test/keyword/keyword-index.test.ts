import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { analyse } from '../../shared/shard/keyword/analyser.ts'
import { KeywordIndex } from '../../shared/shard/keyword/keyword-index.ts'
import { restoreFixture } from '../postings/stored-pieces.ts'

function indexOf(texts) {
  const index = new KeywordIndex()
  for (const [slot, text] of texts.entries()) index.add(slot, text)
  return index
}

const find = (texts, query, options = {}) =>
  indexOf(texts)
    .search(query, { depth: 100, ...options })
    .map((hit) => texts[hit.slot])

/** The textbook formula over the sum of the idfs, for texts of plain words. */
function bareBm25(texts: Map<number, string>, query: string) {
  const words = (text) => analyse(text).map((token) => token.term)
  const chunks = [...texts].map(([slot, text]) => ({ slot, words: words(text) }))
  const meanLength = chunks.reduce((sum, chunk) => sum + chunk.words.length, 0) / chunks.length
  const scores = new Map()
  let par = 0
  for (const term of new Set(words(query))) {
    const holders = chunks.filter((chunk) => chunk.words.includes(term))
    const idf = Math.log(1 + (chunks.length - holders.length + 0.5) / (holders.length + 0.5))
    par += idf
    for (const { slot, words } of holders) {
      const tf = words.filter((word) => word === term).length
      const score = (idf * tf * 2.2) / (tf + 1.2 * (0.4 + (0.6 * words.length) / meanLength))
      scores.set(slot, (scores.get(slot) ?? 0) + score)
    }
  }
  return new Map([...scores].map(([slot, score]) => [slot, score / par]))
}

const phrase = fc
  .array(fc.constantFrom('fern', 'ferns', 'kettle', 'moss', 'water', 'watering', 'tea', 'süß'), {
    minLength: 1,
    maxLength: 9,
  })
  .map((words) => words.join(' '))

describe('KeywordIndex', () => {
  it('scores the visible chunks by the bare formula, whatever else was written', () => {
    const write = fc.tuple(fc.nat(15), fc.constantFrom('add', 'add', 'stage', 'remove'), phrase)
    const property = fc.property(fc.array(write, { size: 'medium' }), phrase, (writes, query) => {
      const index = new KeywordIndex()
      const visible = new Map()
      for (const [slot, action, text] of writes) {
        if (action === 'remove') index.remove(slot)
        else index.add(slot, text, { visible: action === 'add' })
        if (action === 'add') visible.set(slot, text)
        else visible.delete(slot)
        if (slot % 4 === 0) index.maintain()
      }
      const expected = bareBm25(visible, query)
      const hits = index.search(query, { depth: 100 })
      expect(hits).toHaveLength(expected.size)
      for (const { slot, score } of hits) expect(score).toBeCloseTo(expected.get(slot), 4)
    })
    fc.assert(property, { seed: 2, numRuns: 100 })
  })

  it('returns the best allowed chunks within each document’s cap', () => {
    const texts = fc.array(phrase, { minLength: 40, maxLength: 120 })
    const small = fc.integer({ min: 1, max: 6 })
    const property = fc.property(texts, phrase, small, small, (texts, query, depth, max) => {
      const index = indexOf(texts)
      const allows = (slot) => slot % 3 !== 0
      const documentOf = (slot) => (slot < 30 ? 0 : slot % 5)
      const expected = index
        .search(query, { depth: 1000 })
        .filter(({ slot }) => allows(slot))
        .filter(
          ({ slot }, rank, all) =>
            all.slice(0, rank).filter((hit) => documentOf(hit.slot) === documentOf(slot)).length < max,
        )
      const hits = index.search(query, { depth, allows, perDocument: { max, documentOf } })
      expect(hits).toEqual(expected.slice(0, depth))
    })
    fc.assert(property, { seed: 3, numRuns: 60 })
  })

  it('finds a staged chunk only once it is shown', () => {
    const index = new KeywordIndex()
    index.add(4, 'marmalade', { visible: false })
    expect(index.search('marmalade', { depth: 5 })).toEqual([])
    index.show(4)
    expect(index.search('marmalade', { depth: 5 })).toMatchObject([{ slot: 4 }])
  })

  it('finds accented words, composed or not, by their plain spelling', () => {
    const texts = ['pâté Škoda'.normalize('NFC'), 'pâté Škoda'.normalize('NFD'), 'pasta']
    expect(find(texts, 'pate')).toEqual(texts.slice(0, 2))
    expect(find(texts, 'SKODA')).toEqual(texts.slice(0, 2))
  })

  it.each([
    ['钥匙', '小猫在窗边睡觉。钥匙在蓝色盒子里。'],
    ['窗', '小猫在窗边睡觉。'],
    ['サーバー', '開発サーバーを起動します'],
    ['학교', '나는 학교에 갑니다'],
    ['แมว', 'ฉันรักแมวดำ'],
  ])('finds %s in text without spaces', (query, wanted) => {
    expect(find(['小狗在门口。', 'ページを作る', '오늘 날씨', 'สวัสดี', wanted], query)).toEqual([wanted])
  })

  it.each([
    ['ERR_CONN_42', ['ERR_CONN_43', 'ERR_CONN_420', 'err conn 42', 'ERR_CONN_42_B']],
    ['ERR_CONN', ['ERR_CONN_42', 'conn err']],
    ['v1.2.3', ['v1.2.30', 'v1.2.4', 'v1.3.2', 'v1.2', 'v1 2 3']],
    ['v1.2', ['v1.2.3', 'v1.20']],
    ['CVE-2024-3094', ['CVE-2024-3095', 'CVE-2023-3094']],
    ['fs.readFile', ['readFile fs', 'fs.readFileSync']],
    ['C++', ['C', 'C#']],
  ])('puts a long chunk with %s above short ones that repeat near misses', (identifier, misses) => {
    const exact = `${'Some other words stand here. '.repeat(40)} See (${identifier}).`
    const texts = [...misses.map((miss) => `${miss} `.repeat(8)), exact]
    expect(find(texts, identifier)[0]).toBe(exact)
    expect(find(texts, `what is ${identifier}?`)[0]).toBe(exact)
  })

  it('finds an identifier inside a longer one', () => {
    expect(find(['get app-v1.2.4.zip', 'v1 or 2 or 3', 'get app-v1.2.3.zip'], 'v1.2.3')[0]).toContain(
      'v1.2.3',
    )
  })

  it('scores an identifier inside a longer one as a full match, and alone as more', () => {
    const index = indexOf(['see AS-207/208', 'see AS-207 today', 'see AS-208 today'])
    const [alone, inside] = index.search('AS-207', { depth: 2 })
    expect([alone.slot, inside.slot]).toEqual([1, 0])
    expect(inside.score).toBeGreaterThan(0.9)
  })

  it('uses stop words only when a query has nothing else', () => {
    const texts = ['To be, or not to be', 'The kettle', 'Ferns']
    expect(find(texts, 'to be or not to be')).toEqual([texts[0]])
    expect(find(texts, 'to the ferns')).toEqual([texts[2]])
    expect(find(texts, '?!')).toEqual([])
  })

  it.each(
    'pagination running happiness organizations generously Škodas studies internationalization err_conn_42'.split(
      ' ',
    ),
  )('finds %s at every keystroke', (word) => {
    for (let typed = 1; typed <= word.length; typed++) {
      expect(find(['zebra', word], word.slice(0, typed), { prefix: true })).toEqual([word])
    }
  })

  it('completes only the last word, and ranks it first as typed', () => {
    const texts = ['carpet', 'car', 'theory']
    expect(find(texts, 'car', { prefix: true })).toEqual(['car', 'carpet'])
    expect(find(texts, 'car ', { prefix: true })).toEqual(['car'])
    expect(find(texts, 'carpe', { prefix: true })).toEqual(['carpet'])
    expect(find(['kettle'], 'kettle', { prefix: true })).toEqual(['kettle'])
    expect(find(texts, 'car the', { prefix: true }).sort()).toEqual(['car', 'theory'])
  })

  it('scores a completion as a full match, and a missing word as a partial one', () => {
    const index = indexOf(['green carpet', 'blue kettle'])
    expect(index.search('green carp', { depth: 1, prefix: true })[0].score).toBeCloseTo(1)
    expect(index.search('green carp', { depth: 1 })[0].score).toBeLessThan(0.5)
  })

  it.each([
    [1, [0, 1, 2]],
    [2, []],
  ])('opens terms of version %i, and knows which chunks to index again', (version, outdated) => {
    const index = restoreFixture(new KeywordIndex(), `keyword/index-v${version}.json`)
    const texts = ['Descaling kettles', 'pâté ERR_CONN_42', '钥匙在盒子里']
    const slots = { descale: 0, pate: 1, ERR_CONN_42: 1, 钥匙: 2 }
    for (const [query, slot] of Object.entries(slots))
      expect(index.search(query, { depth: 5 })).toMatchObject([{ slot }])
    expect(index.outdated().sort()).toEqual(outdated)

    for (const slot of outdated) index.add(slot, texts[slot])
    for (const query of Object.keys(slots))
      expect(index.search(query, { depth: 5 })).toEqual(indexOf(texts).search(query, { depth: 5 }))
  })
})
