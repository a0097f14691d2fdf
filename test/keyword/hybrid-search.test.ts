// Searches through the real chunker, embedder, shard and fusion.
import { afterAll, describe, expect, it } from 'vitest'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { openEmbedder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, prepareModel } from '../../node/models/prepare.ts'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { quantize } from '../../shared/shard/sq8.ts'
import { SEARCH_MODES } from '../../shared/wire/search.ts'

const embedder = await openEmbedder(await prepareModel(DEFAULT_EMBEDDER), { threads: 1 })
afterAll(() => embedder.close())

const vectors = new Map()
async function embed(text) {
  if (!vectors.has(text)) vectors.set(text, (await embedder.embed([text], 'passage'))[0].vector)
  return vectors.get(text)
}

/** Each document is an id, a text and perhaps metadata. */
async function searcherOver(documents) {
  const shard = Shard.create(loadShardKernel(), embedder.identity)
  const texts = new Map()
  for (const [id, text, metadata] of documents) {
    const chunks = []
    for (const chunk of chunkDocument(
      { text },
      { tokenizer: embedder.tokenizer, tokensMax: embedder.textTokensMax },
    )) {
      chunks.push({ text: chunk.text, vector: quantize(await embed(chunk.text)) })
    }
    texts.set(id, chunks)
    shard.upsert({ id, metadata, chunks })
  }
  return async (text, mode, options = {}) => {
    const vector = mode === 'keyword' ? undefined : await embed(text)
    const query = { text: mode === 'vector' ? undefined : text, vector, topK: 10, ...options }
    const hits = fuse([shard.search(toShardQuery(query))], query)
    return hits.map((hit) => ({ ...hit, text: texts.get(hit.documentId)[hit.chunk].text }))
  }
}

const documentIds = (hits) => hits.map((hit) => hit.documentId)

describe.each(SEARCH_MODES)('%s search', (mode) => {
  it('obeys the filter, though a better match lies outside it', async () => {
    const search = await searcherOver([
      ['a', 'fern care', { shelf: 'x' }],
      ['b', 'fern watering', { shelf: 'y' }],
    ])
    expect(documentIds(await search('fern watering', mode, { filter: { shelf: 'x' } }))).toEqual(['a'])
  })

  it('finds the 3 notes that pass a filter behind 2,000 better ones', async () => {
    const search = await searcherOver([
      ...Array.from({ length: 2000 }, (_, n) => [`k${n}`, `A note on kettle ${n % 10}`, { owner: 'big' }]),
      ...['chains', 'tyres', 'brakes'].map((part) => [part, `A note on bicycle ${part}`, { owner: 'small' }]),
    ])
    const query = mode === 'keyword' ? 'kettle note' : 'kettle'
    const hits = await search(query, mode, { filter: { owner: 'small' }, topK: 3 })
    expect(documentIds(hits).sort()).toEqual(['brakes', 'chains', 'tyres'])
  })

  it('finds a shorter document behind more than a leg of a long one’s chunks', async () => {
    const page = 'Descale the kettle with citric acid.\f'
    const search = await searcherOver([
      ['long', page.repeat(300)],
      ['short', 'Every kettle that we sell has a switch and a lid.'],
    ])
    expect(documentIds(await search('descale the kettle', mode))).toEqual([...Array(9).fill('long'), 'short'])
  })
})

describe.each(['keyword', 'hybrid'])('%s search', (mode) => {
  it('finds the last sentence of a text without spaces', async () => {
    const search = await searcherOver([['a', `${'小猫在窗边睡觉。'.repeat(300)}钥匙在蓝色盒子里。`]])
    expect((await search('钥匙', mode))[0].text).toMatch(/钥匙在蓝色盒子里。$/)
  })

  it.each([
    ['ERR_CONN_42', ['ERR_CONN_43', 'ERR_CONN_24', 'ERR_CONN_4']],
    ['v1.2.3', ['v1.2.4', 'v1.3.2', 'v1.2.30']],
  ])('puts %s first, where the embedder prefers its near misses', async (identifier, misses) => {
    const search = await searcherOver([
      ...misses.map((miss) => [miss, miss]),
      [
        'exact',
        `Our allotment grows leeks, beans and rhubarb. The shed's pump once showed ${identifier} in spring.`,
      ],
      ['other', 'Cats sleep for most of the day.'],
    ])
    expect((await search(identifier, 'vector'))[0].documentId).not.toBe('exact')
    expect((await search(identifier, mode))[0].documentId).toBe('exact')
  })
})

describe('a hybrid score', () => {
  it('is low for an unrelated question, even one that shares a word', async () => {
    const search = await searcherOver([
      ['kettle', 'Descale a kettle every month with citric acid.'],
      ['bicycle', 'Oil the bicycle chain and check the brakes.'],
      ['cat', 'Cats sleep for most of the day.'],
    ])
    expect((await search('how do I descale a kettle?', 'hybrid'))[0].score).toBeGreaterThan(0.7)
    expect(
      (await search('which month did the Roman senate elect its consuls?', 'hybrid'))[0].score,
    ).toBeLessThan(0.3)
  })
})
