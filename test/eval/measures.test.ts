import { describe, expect, it } from 'vitest'
import { ndcg, recall, reciprocalRank } from '../../ops/eval/measures.ts'
import { summarize } from '../../ops/eval/rows.ts'
import { sliceCollection } from '../../ops/eval/slice.ts'
import reference from '../fixtures/eval/trec-reference.json' with { type: 'json' }

describe('measures', () => {
  it.each(reference)('agree with pytrec_eval in case %#', (expected) => {
    const judgements = new Map(Object.entries(expected.judgements))
    expect(ndcg(expected.ranking, judgements, 10)).toBeCloseTo(expected.ndcg_cut_10, 12)
    expect(recall(expected.ranking, judgements, 100)).toBeCloseTo(expected.recall_100, 12)
    expect(reciprocalRank(expected.ranking, judgements, Infinity)).toBeCloseTo(expected.recip_rank, 12)
  })

  it('count a query that finds nothing, and answers only where there are some', () => {
    const query = { judgements: new Map([['a', 1]]) }
    const trials = [
      { ranking: ['b', 'a'], latencyMs: 9, context: { holdsAnswer: true, bytes: 300 } },
      { ranking: [], latencyMs: 1 },
    ]
    expect(summarize({ mode: 'keyword', rerank: 'none' }, [query, query], trials)).toMatchObject({
      ndcg: 1 / Math.log2(3) / 2,
      recall: 0.5,
      mrr: 0.25,
      p50Ms: 1,
      p95Ms: 9,
      answerInContext: 1,
      contextBytes: 300,
    })
  })
})

describe('sliceCollection', () => {
  const numbers = Array.from({ length: 10 }, (_, n) => String(n))
  const whole = {
    documents: numbers.map((id) => ({ id })),
    queries: numbers.map((id) => ({ id, judgements: new Map([[id, 1]]) })),
  }
  const ids = (items) => items.map(({ id }) => id).join('')

  it('spreads queries evenly, and gives disjoint samples by offset', () => {
    expect(ids(sliceCollection(whole, { limit: 3 }).queries)).toBe('036')
    expect(ids(sliceCollection(whole, { limit: 3, offset: 2 }).queries)).toBe('258')
    expect(sliceCollection(whole, { limit: 99 })).toEqual(whole)
    expect(() => sliceCollection(whole, { limit: 3, offset: 3 })).toThrow('--offset must be below 3')
  })

  it('never cuts a judged document from the corpus', () => {
    expect(ids(sliceCollection(whole, { limit: 2, documents: 4 }).documents)).toBe('0156')
    expect(ids(sliceCollection(whole, { limit: 2, documents: 1 }).documents)).toBe('05')
  })
})
