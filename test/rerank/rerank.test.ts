import { afterAll, beforeAll, expect, test } from 'vitest'
import { openCrossEncoder } from '../../node/models/pool.ts'
import { DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { AnalysedPassages } from '../../shared/answer/rerank/analysed-passages.ts'
import { firstStageRanking, rerank } from '../../shared/answer/rerank/rerank.ts'
import type { CrossEncoder } from '../../shared/model/model.ts'

let model: Awaited<ReturnType<typeof openCrossEncoder>>

beforeAll(async () => {
  model = await openCrossEncoder(await prepareModel(DEFAULT_RERANKER), { threads: 1 })
})
afterAll(() => model.close())

const QUERY = 'How many people live in Berlin?'
const ANSWER = 'Berlin has a population of 3.5 million inhabitants.'
const DECOYS = [
  'Many people come to hear live jazz in Berlin.',
  'Berlin is known for its museums.',
  'Many owls live in old barns.',
  'People in Paris eat late.',
]
const CHATTER = 'The weather was mild all week. Lunch was served at noon. Nobody remembered the music. '

const scored = (texts: string[], scoreAt = (at: number) => 1 - at / 100) =>
  texts.map((text, at) => ({ text, score: scoreAt(at) }))

/** Reranks with the real model, and notes what it was given. */
async function run(query: string, passages: object[], options = {}, afterRound = () => {}) {
  const read: string[] = []
  const crossEncoder: CrossEncoder = {
    ...model,
    async score(question, texts, signal) {
      const scores = await model.score(question, texts, signal)
      read.push(...texts)
      afterRound()
      return scores
    },
  }
  const result = await rerank(new AnalysedPassages(query, passages), { crossEncoder, ...options })
  return { ...result, read, order: result.ranking.map(({ index }) => index) }
}

test('the passage that answers overtakes one that only shares its words', async () => {
  const passages = scored([...DECOYS.slice(0, 2), ANSWER])
  expect(firstStageRanking(new AnalysedPassages(QUERY, passages))[0].index).toBe(0)
  const { order, ranking, shallow } = await run(QUERY, passages)
  expect([order[0], shallow]).toEqual([2, false])
  expect(ranking.reduce((total, { score }) => total + score, 0)).toBeCloseTo(1)
})

test('a clear leader that the model confirms is all that is read', async () => {
  const { order, read } = await run(
    QUERY,
    scored([ANSWER, ...DECOYS.slice(1)], (at) => (at === 0 ? 1 : 0.5)),
  )
  expect([order[0], read]).toEqual([0, [ANSWER]])
})

test('a leader that disappoints sends the model further down', async () => {
  const passages = scored([DECOYS[2], ANSWER], (at) => [1, 0.5][at])
  expect((await run(QUERY, passages)).order).toEqual([1, 0])
})

test('of a long passage, the title and the best window are read', async () => {
  const text = `${CHATTER.repeat(6)}The lighthouse was built in 1874. ${CHATTER.repeat(6)}`
  const { read } = await run('When was the lighthouse built?', [{ title: 'Skerry Point', text, score: 1 }])
  expect(read).toEqual([expect.stringMatching(/^Skerry Point\n.*built in 1874/)])
  expect(read[0].length).toBeLessThan(text.length / 2)
})

test('in a script with a token for each character, the effort still covers more than one passage', async () => {
  const passages = scored(['小猫在窗边睡觉。'.repeat(80), '小狗在门口等人。'.repeat(80)])
  expect((await run('钥匙', passages)).read).toHaveLength(2)
})

test('the effort is bounded when nothing is relevant, and unread passages do not rise for being spared', async () => {
  const passages = scored(Array.from({ length: 100 }, (_, at) => `${CHATTER} Day ${at} ended.`))
  const { tokens, ranking, order, shallow } = await run('What do otters eat?', passages)
  expect(tokens).toBeLessThanOrEqual(700)
  expect(shallow).toBe(false)
  const firstUnread = ranking.findIndex(({ logit }) => logit === undefined)
  expect(order.slice(firstUnread)).toEqual([...passages.keys()].slice(firstUnread))
})

test('when it is stopped, the scores in hand are used', async () => {
  const stop = new AbortController()
  const passages = scored([DECOYS[1], ANSWER, ...DECOYS, ...DECOYS])
  const { order, read, shallow } = await run(QUERY, passages, { full: true, stop: stop.signal }, () =>
    stop.abort(),
  )
  expect(read.length).toBeLessThan(passages.length)
  expect([order[0], shallow]).toEqual([1, true])
})

test('the full rerank reads every passage whole', async () => {
  const texts = [...DECOYS, CHATTER + ANSWER]
  const { order, read } = await run(QUERY, scored(texts), { full: true })
  expect([order[0], read]).toEqual([4, texts])
})

test('a smaller model that reads first spares the larger one', async () => {
  const passages = scored([...DECOYS, ANSWER])
  const alone = await run(QUERY, passages)
  const helped = await run(QUERY, passages, { smallCrossEncoder: model })
  expect(helped.order[0]).toBe(4)
  expect(helped.tokens).toBeLessThan(alone.tokens)
})

test('a 1,000-word query is cut in the middle, so that passages can still be compared', async () => {
  const { order, read, truncated } = await run(`${'well '.repeat(1000)}${QUERY}`, scored([DECOYS[2], ANSWER]))
  expect([order[0], read.includes(ANSWER), truncated]).toEqual([1, true, true])
})

test.each([
  ['no passages', []],
  ['empty passages', scored(['', ' '])],
  ['scores of zero', scored(DECOYS, () => 0)],
  ['negative scores', scored(DECOYS, (at) => -at)],
  ['scores far apart', scored(DECOYS, (at) => 1e-9 - at * 1e9)],
])('%s still give a whole ranking', async (_name, passages) => {
  const { ranking, order } = await run('the', passages)
  expect(order.toSorted()).toEqual([...passages.keys()])
  expect(ranking.every(({ score }) => score >= 0 && score <= 1)).toBe(true)
})

test("the first stage's scale makes no difference", () => {
  const probabilities = (scale: number) =>
    firstStageRanking(
      new AnalysedPassages(
        QUERY,
        scored(DECOYS, (at) => scale * (1 - at / 5)),
      ),
    ).map(({ score }) => score)
  expect(probabilities(40)).toEqual(probabilities(0.03).map((probability) => expect.closeTo(probability, 9)))
})
