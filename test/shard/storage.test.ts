import { readFileSync } from 'node:fs'
import { crc32 as referenceCrc32 } from 'node:zlib'
import CRC32 from 'crc-32'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { FrameReader, PART_BYTES_MAX, uint32Bytes, writeFrames } from '../../shared/shard/frames.ts'
import { quantize, Shard } from '../../shared/shard/index.ts'
import { axis, clusteredVectors, randomVector, seededRandom } from '../harness/vectors.ts'
import { documentOf, modelOf, ShardPair, settle, THROUGH_GRAPH, times } from './setup.ts'

const model = modelOf(384)
const kernel = loadShardKernel()
const draw = clusteredVectors(1, 384, 10)
const shard = Shard.create(kernel, model)
for (let id = 0; id < 500; id++)
  shard.upsert(documentOf(`d${id}`, times(3, draw), { lot: id % 7 }, `word${id % 50}`))
const parts = [...shard.serialize()]
const whole = Buffer.concat(parts)

const refusal = (input, identity = model) => expect(Shard.load(kernel, input, identity)).rejects

test('a loaded shard answers as the original did, however its bytes were cut', async () => {
  expect(parts.length).toBeGreaterThan(2)
  for (const part of parts) expect(part.buffer.byteLength).toBeLessThanOrEqual(256 * 1024)
  async function* trickle() {
    for (let offset = 0; offset < whole.length; offset += 1001) yield whole.subarray(offset, offset + 1001)
  }
  const loaded = await Shard.load(kernel, trickle(), model)
  for (const vector of times(20, draw)) {
    const query = { vector, text: 'word7', filter: { lot: { $ne: 3 } }, depth: 10 }
    const effort = { ...THROUGH_GRAPH, efSearch: 10 }
    expect(loaded.search(query, effort)).toEqual(shard.search(query, effort))
  }
  expect(Buffer.concat([...loaded.serialize()]).equals(whole)).toBe(true)
})

test('searches may run between parts, but writes may not', async () => {
  const interleaved = []
  for (const part of shard.serialize()) {
    interleaved.push(part)
    shard.search({ vector: draw(), text: 'word1', filter: { lot: 1 }, depth: 500 })
  }
  expect(Buffer.concat(interleaved).equals(whole)).toBe(true)

  const copy = await Shard.load(kernel, parts, model)
  const writing = copy.serialize()
  writing.next()
  copy.delete('d1')
  expect(() => writing.next()).toThrow(/does not change/)
  copy.stage('new')
  expect(() => copy.serialize().next()).toThrow(/staged/)
})

test('a shard saved at any point of its maintenance carries on after loading', async () => {
  const pair = new ShardPair(384)
  for (let id = 0; id < 2000; id++) pair.put(id, draw())
  for (let id = 0; id < 2000; id++) if (id % 3 !== 0) pair.delete(id)
  const saved = []
  while (pair.shard.maintain()) saved.push([...pair.shard.serialize()])
  expect(saved.length).toBeGreaterThan(5)
  for (const stage of saved.filter((_, index) => index % 4 === 0 || index > saved.length - 6)) {
    pair.shard = await Shard.load(kernel, stage, model)
    settle(pair.shard)
    expect(pair.recall(times(5, draw))).toBeGreaterThan(0.95)
  }
})

describe('refuses', () => {
  test('any altered byte', async () => {
    const heads = parts.flatMap((_, index) => times(12, (offset) => index * PART_BYTES_MAX + offset))
    const others = fc.sample(fc.nat(whole.length - 1), { seed: 1, numRuns: 30 })
    for (const offset of [...heads, 12, whole.length - 1, ...others]) {
      const altered = Buffer.from(whole)
      altered[offset] ^= 1 << (offset % 8)
      await refusal([altered]).toMatchObject({ code: 'corrupt_data' })
    }
  })

  test('cut, missing, swapped and extra parts, without leaking memory', async () => {
    const [first, second, ...rest] = parts
    const inputs = [
      ...[0, 5, 100, PART_BYTES_MAX, whole.length - 1].map((length) => [whole.subarray(0, length)]),
      [first, ...rest],
      [second, first, ...rest],
      [...parts, Uint8Array.of(0)],
      [new TextEncoder().encode('<!doctype html><title>Not found</title>')],
    ]
    kernel.trim(0)
    for (const input of inputs) await refusal(input).toMatchObject({ code: 'corrupt_data' })
    expect(kernel.idleBytes).toBeGreaterThan(0)
    expect(kernel.idleBytes).toBeLessThan(shard.bytes * 1.2)
  })

  test('another model or pooling, naming both, and lets go of the source', async () => {
    const source = parts.values()
    let closed = false
    source.return = () => {
      closed = true
      return { done: true }
    }
    const other = { ...model, name: 'other-model', fingerprint: 'cd'.repeat(32) }
    await refusal(source, other).toMatchObject({
      code: 'model_mismatch',
      message: expect.stringMatching(/test-model.*other-model/),
    })
    expect(closed).toBe(true)
    await refusal(parts, { ...model, pooling: 'cls' }).toThrow(/mean pooling.*cls pooling/)
  })

  test('a newer format', async () => {
    await refusal(writeFrames([uint32Bytes(2, 0)])).toMatchObject({ code: 'unsupported_format' })
  })
})

test('a maintained delete leaves no trace in the stored bytes', async () => {
  const secret = randomVector(seededRandom(9), 384)
  const copy = await Shard.load(kernel, parts, model)
  copy.upsert(documentOf('qzid', [secret], { qzfield: 'qzvalue' }, 'xjword'))
  copy.upsert(documentOf('later', [draw()]))
  const traces = () => {
    const bytes = Buffer.concat([...copy.serialize()])
    const codes = Buffer.from(quantize(secret).codes.buffer).subarray(0, 16)
    const storedId = Buffer.from('qzid').map((byte) => byte + 1)
    return [codes, storedId, 'qzvalue', 'xjword'].map((trace) => bytes.includes(trace))
  }
  expect(traces()).toEqual([true, true, true, true])
  copy.delete('qzid')
  settle(copy)
  expect(traces()).toEqual([false, false, false, false])
})

test('frames carry any length, an exact multiple of their size included', async () => {
  const payloadBytes = PART_BYTES_MAX - 12
  for (const length of [0, 1, payloadBytes - 1, payloadBytes, payloadBytes + 1, 2 * payloadBytes]) {
    const bytes = whole.subarray(0, length)
    const reader = new FrameReader(writeFrames([bytes]))
    expect(bytes.equals(await reader.read(length))).toBe(true)
    await reader.finish()
  }
})

test("the checksum is gzip's", () => {
  const property = fc.property(fc.uint8Array({ minLength: 1, maxLength: 40 }), fc.nat(), (bytes, before) => {
    expect(CRC32.buf(bytes, before) >>> 0).toBe(referenceCrc32(bytes, before))
  })
  fc.assert(property, { seed: 1 })
})

test('opens a shard of format 1', async () => {
  const bytes = readFileSync(new URL('../fixtures/shard/format-1.shard', import.meta.url))
  const stored = await Shard.load(kernel, [bytes], modelOf(20))
  expect([stored.documentCount, stored.chunkCount]).toEqual([101, 113])
  const query = { vector: axis(20, 1), text: 'descaling', filter: { shelf: 'x' }, depth: 1 }
  const hit = { documentId: 'kettles/茶', chunk: 1 }
  expect(stored.search(query, THROUGH_GRAPH)).toMatchObject({ vector: [hit], keyword: [hit] })
  const footers = stored.search({ vector: axis(20, 5), depth: 10 }, THROUGH_GRAPH).vector
  expect(footers.map(({ documentId }) => documentId)).toEqual(times(10, () => 'footers'))
  settle(stored)
  expect(stored.has('note-7')).toBe(false)
})
