// What every runtime must do, in Node's pool and in workerd, checked against sentence-transformers.
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { openCrossEncoder, openEmbedder, type Pooled } from '../../node/models/pool.ts'
import { prepareModel } from '../../node/models/prepare.ts'
import type { CrossEncoder, Embedder } from '../../shared/model/model.ts'
import { startModelEdge } from '../harness/inference/edge.ts'
import { expected, fixture, useEmptyCache, WINDOW } from './tiny.ts'

useEmptyCache()

const HOSTS = {
  Node: (prepared) => openEmbedder(prepared, { threads: 1, device: 'wasm' }),
  'ONNX Runtime': (prepared) => openEmbedder(prepared, { threads: 1, device: 'cpu' }),
  async workerd(prepared) {
    const edge = await startModelEdge(prepared)
    return { embed: (texts, kind) => edge.embed(prepared, texts, kind), close: edge.close }
  },
}
// The tiny ONNX graphs are float32, while the tuned runtime rounds to int8.
const TOLERANCE = { tuned: 0.02, onnx: 0.0001 }

const largestGap = (found, wanted) =>
  Math.max(...wanted.map((value, index) => Math.abs(value - found[index])))

describe.each([
  ['embedder', 'tuned', 'Node'],
  ['embedder', 'tuned', 'ONNX Runtime'],
  ['embedder', 'onnx', 'ONNX Runtime'],
  ['embedder', 'tuned', 'workerd'],
  ['embedder', 'onnx', 'Node'],
  ['embedder', 'onnx', 'workerd'],
  ['roberta', 'onnx', 'workerd'],
])('the tiny %s on the %s runtime in %s', (name, runtime, host) => {
  let embedder: Pick<Embedder, 'embed'> & Pooled
  beforeAll(async () => {
    embedder = await HOSTS[host](await prepareModel(fixture(`tiny/${name}`), { runtime }))
  })
  afterAll(() => embedder.close())

  it.each(['query', 'passage'])('prefixes, pools and projects a %s as its files say', async (kind) => {
    const embeddings = await embedder.embed(expected.texts, kind)
    for (const [index, wanted] of expected[name][kind].entries()) {
      const { vector } = embeddings[index]
      expect(vector).toHaveLength(wanted.length)
      expect(largestGap(vector, wanted)).toBeLessThan(TOLERANCE[runtime])
      expect(Math.hypot(...vector)).toBeCloseTo(1, 5)
    }
  })

  it('cuts a text to the window, and says so', async () => {
    const [short, long, longer] = await embedder.embed(
      ['cat', ' cat'.repeat(200), ' cat'.repeat(200_000)],
      'query',
    )
    expect(short.truncated).toBe(false)
    expect(long).toMatchObject({ tokens: WINDOW, truncated: true })
    expect(longer).toEqual(long)
  })

  it('gives a text the same vector whatever ran before it or beside it', async () => {
    const texts = Array.from({ length: 12 }, (_, count) => ' cat'.repeat(count * count))
    const forwards = await embedder.embed(texts, 'passage')
    const backwards = await Promise.all(texts.toReversed().map((text) => embedder.embed([text], 'passage')))
    expect(backwards.flat().toReversed()).toEqual(forwards)
  })

  it('embeds malformed Unicode', async () => {
    const [{ vector }] = await embedder.embed(['\ud83d cat \0 \udc00'], 'query')
    expect(Math.hypot(...vector)).toBeCloseTo(1, 5)
  })
})

describe.each([
  ['tuned', 'wasm'],
  ['tuned', 'cpu'],
  ['onnx', 'wasm'],
  ['onnx', 'cpu'],
])('the tiny cross-encoder on the %s runtime and the device %s', (runtime, device) => {
  let reranker: CrossEncoder & Pooled
  beforeAll(async () => {
    const prepared = await prepareModel(fixture('tiny/reranker'), { runtime })
    expect(prepared.runtime).toBe(runtime)
    reranker = await openCrossEncoder(prepared, { threads: 1, device })
  })
  afterAll(() => reranker.close())

  it("gives the classifier's logits, in the order of the passages", async () => {
    const scores = (await reranker.score(expected.query, expected.texts)).map(({ score }) => score)
    expect(largestGap(scores, expected.reranker)).toBeLessThan(TOLERANCE[runtime])
  })

  it('cuts a long pair to the window, and says so', async () => {
    const [score] = await reranker.score('cat '.repeat(1000), ['7,1;'.repeat(3000)])
    expect(score).toMatchObject({ tokens: WINDOW, truncated: true })
  })
})

it('gives a model one fingerprint under both runtimes', async () => {
  const [tuned, onnx] = await Promise.all(
    ['tuned', 'onnx'].map((runtime) => prepareModel(fixture('tiny/embedder'), { runtime })),
  )
  expect(onnx.identity).toEqual(tuned.identity)
})
