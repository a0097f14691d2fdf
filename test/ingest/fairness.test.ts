import { setImmediate as tick } from 'node:timers/promises'
import { describe, expect, it } from 'vitest'
import { BLOCKS_MAX } from '../../documents/chunking/block.ts'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { EmbeddingQueue } from '../../ingest/embedding/embedding-queue.ts'
import { BodyPool } from '../../ingest/http/body-pool.ts'

describe('the embedding queue', () => {
  const never = new AbortController().signal

  /** `calls` has the first letter of each text of each call. */
  function recordingQueue(textsPerCall = 1) {
    const calls: string[] = []
    async function embed(texts: string[]) {
      calls.push(texts.map((text) => text[0]).join(''))
      await tick()
      return texts.map((text) => ({ vector: Float32Array.of(text.length) }))
    }
    const queue = new EmbeddingQueue({ embed, concurrency: 1 }, textsPerCall)
    const send = (tenant: string, count: number, signal = never) =>
      Array.from({ length: count }, () => queue.embed(tenant, tenant.repeat(1024), signal))
    return { calls, send }
  }

  it('puts a small write ahead of bulk loads, which still take turns', async () => {
    const { calls, send } = recordingQueue()
    const bulk = [...send('a', 100), ...send('b', 100)]
    await bulk[170]
    await Promise.all([...send('q', 9), ...bulk])
    const meanwhile = calls.join('').match(/q.*q/)[0].replaceAll('q', '')
    expect(meanwhile).toMatch(/^(aba?|bab?)$/)
  })

  it("fills a call with one tenant's texts, and embeds none that nobody waits for", async () => {
    const { calls, send } = recordingQueue(4)
    const gaveUp = new AbortController()
    const abandoned = Promise.allSettled(send('x', 3, gaveUp.signal))
    gaveUp.abort()
    await Promise.all([...send('a', 6), ...send('b', 1)])
    expect(calls).toEqual(['aaaa', 'b', 'aa'])
    expect(await abandoned).toMatchObject(Array(3).fill({ status: 'rejected' }))
  })
})

describe('the body pool', () => {
  const post = (body) => new Request('http://ingest/', { method: 'POST', body, duplex: 'half' })
  const forEver = () => new Promise(() => {})
  const sizeOf = async (bytes: Uint8Array) => bytes.length

  it('is not taken up by requests that have sent nothing yet', async () => {
    const pool = new BodyPool(100)
    for (let stalled = 0; stalled < 20; stalled++)
      void pool.hold('flood', post(new ReadableStream()), forEver)
    for (const tenant of ['quiet', 'flood'])
      expect(await pool.hold(tenant, post('x'.repeat(100)), sizeOf)).toBe(100)
  })

  it('blames the client for a body that is cut off, and frees what had arrived', async () => {
    const pool = new BodyPool(100)
    for (let cut = 0; cut < 5; cut++) {
      const body = new ReadableStream({
        start: (controller) => controller.enqueue(new Uint8Array(100)),
        pull: (controller) => controller.error(new Error('aborted')),
      })
      await expect(pool.hold('a', post(body), sizeOf)).rejects.toMatchObject({ code: 'invalid_request' })
    }
  })

  it('gives a tenant half at most, and gives that back', async () => {
    const pool = new BodyPool(100)
    const releases = []
    const held = [1, 2, 3, 4].map(() =>
      pool.hold('flood', post('x'.repeat(100)), () => new Promise((release) => releases.push(release))),
    )
    await expect.poll(() => releases.length).toBe(4)
    await expect(pool.hold('flood', post('x'), sizeOf)).rejects.toMatchObject({ code: 'overloaded' })
    expect(await pool.hold('quiet', post('x'.repeat(100)), sizeOf)).toBe(100)
    releases[0]()
    await held[0]
    expect(await pool.hold('flood', post('x'.repeat(100)), sizeOf)).toBe(100)
  })
})

describe('a document', () => {
  const options = { tokenizer: { count: (text: string) => Math.ceil(text.length / 4) }, tokensMax: 254 }

  it('is refused at one chunk past the limit, unless it was accepted before', () => {
    const headings = (count: number) => ({ text: '# a\n'.repeat(count), format: 'markdown' as const })
    expect(chunkDocument(headings(50), { ...options, chunksMax: 50 })).toHaveLength(50)
    expect(() => chunkDocument(headings(51), { ...options, chunksMax: 50 })).toThrow('more than 50 chunks')
    expect(chunkDocument(headings(51), options)).toHaveLength(51)
  })

  it.each([
    ['text', 'a\n\n'],
    ['text', '\f'],
    ['html', '<p>a'],
  ])('is refused for too many blocks, though they make few chunks: %s %j', (format, unit) => {
    const document = { text: unit.repeat(BLOCKS_MAX + 1), format }
    expect(() => chunkDocument(document, { ...options, chunksMax: 60_000 })).toThrow('split the document')
  })
})
