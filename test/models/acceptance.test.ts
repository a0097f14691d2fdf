// Real weights against float32 sentence-transformers. `npm run bench -- model-accuracy` runs every text everywhere.

import { beforeAll, describe, expect, it, onTestFinished } from 'vitest'
import { loadInThisThread } from '../../node/models/load-model.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { MULTILINGUAL_EMBEDDER, MULTILINGUAL_RERANKER } from '../../node/models/presets.ts'
import type { LoadedModel } from '../../shared/model/loaded-model.ts'
import { startModelEdge } from '../harness/inference/edge.ts'
import { cosines, hashIds, referenceCases, scoreAgreement } from '../harness/reference-models.ts'

const MIB = 2 ** 20

/** An odd step takes both queries and passages. */
const every = (step, cases) => cases.filter((_, index) => index % step === 0)

async function embedAll(model, cases) {
  const vectors = []
  for (const { text, kind } of cases)
    vectors.push((await model.embed(model.tokenizer.single(text, kind))).vector)
  return vectors
}

describe.each([
  [DEFAULT_EMBEDDER, 3, 26],
  ['intfloat/e5-small-v2', 7, 40],
  [MULTILINGUAL_EMBEDDER, 7, 48],
])('%s', (name, step, mibMax) => {
  const cases = referenceCases(name)
  let model: LoadedModel
  beforeAll(async () => {
    model = await loadInThisThread(await prepareModel(name))
  })

  it('gives the reference token ids', () => {
    const differing = cases.filter(
      ({ text, kind, idHash }) => hashIds(model.tokenizer.single(text, kind).ids) !== idHash,
    )
    expect(differing.map(({ text }) => text)).toEqual([])
  })

  it('leaves a Worker most of its memory', () => {
    expect(model.bytes).toBeLessThan(mibMax * MIB)
  })

  it('gives the reference vectors', async () => {
    const { mean, worst } = cosines(every(step, cases), await embedAll(model, every(step, cases)))
    expect(mean).toBeGreaterThan(0.999)
    expect(worst).toBeGreaterThan(0.995)
  })
})

describe.each([
  ['tuned', 0.999],
  ['onnx', 0.98],
])('the default embedder on the %s runtime', (runtime, meanMin) => {
  it('gives the same vectors at the edge as in ingest, near the reference', async () => {
    const prepared = await prepareModel(DEFAULT_EMBEDDER, runtime === 'onnx' ? { runtime } : {})
    const cases = every(14, referenceCases(DEFAULT_EMBEDDER).slice(0, 180))
    const edge = await startModelEdge(prepared)
    onTestFinished(edge.close)
    const atEdge = (
      await edge.embed(
        prepared,
        cases.map(({ text }) => text),
      )
    ).map(({ vector }) => Float32Array.from(vector))

    expect(prepared.runtime).toBe(runtime)
    expect(atEdge).toEqual(await embedAll(await loadInThisThread(prepared), cases))
    expect(cosines(cases, atEdge).mean).toBeGreaterThan(meanMin)
    // Shards carry it, so a change would orphan every tenant's vectors.
    expect(prepared.identity.fingerprint).toBe(
      '16011afb1d41744976270f5c385e2fc7d98579da2057836bdcd752565cb3016a',
    )
    for (const part of Object.values(prepared.manifest.files).flat())
      expect(part.bytes).toBeLessThan(25 * MIB)
  })
})

describe.each([
  [DEFAULT_RERANKER, 5],
  [MULTILINGUAL_RERANKER, 9],
])('%s', (name, step) => {
  const cases = referenceCases(name)
  let model: LoadedModel
  beforeAll(async () => {
    model = await loadInThisThread(await prepareModel(name))
  })

  it('gives the reference token ids', () => {
    const differing = cases.filter(
      ({ query, text, idHash }) => hashIds(model.tokenizer.pair(query, text).ids) !== idHash,
    )
    expect(differing.map(({ text }) => text)).toEqual([])
  })

  it('ranks as the reference does', async () => {
    const scores = []
    for (const { query, text } of every(step, cases))
      scores.push((await model.score(model.tokenizer.pair(query, text))).score)
    const { spearman, largestError } = scoreAgreement(every(step, cases), scores)
    expect(spearman).toBeGreaterThan(0.99)
    expect(largestError).toBeLessThan(0.3)
  })

  it('cuts a 1,000-word query and a passage of 12,000 tokens evenly, and says so', async () => {
    const input = model.tokenizer.pair('which number comes next '.repeat(250), '7,1;'.repeat(3000))
    // XLM-R has no token types, so there only the separator shows the cut.
    if (name === DEFAULT_RERANKER) expect(input.secondTextAt).toBe(256)
    expect(input.ids.indexOf(input.ids.at(-1))).toBe(255)
    expect(await model.score(input)).toEqual({
      score: expect.toSatisfy(Number.isFinite),
      tokens: 512,
      truncated: true,
    })
  })
})
