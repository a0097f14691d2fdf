import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { decodeBody, encodeBody } from '../../ingest/stores/body-codec.ts'
import { seal, unseal } from '../../shared/replication/envelope.ts'
import { decodeEntry, encodeEntry } from '../../shared/replication/log-entry.ts'
import { shardOf } from '../../shared/replication/partition.ts'
import { decodeDescriptor } from '../../shared/wire/descriptor.ts'
import { decodeWriteToken, encodeWriteToken } from '../../shared/wire/position.ts'
import { decodeTenant, encodeTenant } from '../../shared/wire/subjects.ts'

const SEEDED = { seed: 7, numRuns: 200 }
const FORMAT = { name: 'note', magic: 'NOTE', version: 1 }

const text = fc.string({ unit: 'binary' })
const name = fc.oneof(
  fc.string({ unit: 'binary', minLength: 1 }),
  fc.string({ unit: fc.constantFrom(...'.*> %2E$\0\n'), minLength: 1 }),
)
const chunk = fc.record({ text, headings: fc.array(text, { maxLength: 2 }) })

describe('an envelope', () => {
  it('is refused after any cut or changed byte', async () => {
    const { bytes } = await seal(FORMAT, { id: 'a' }, Uint8Array.of(1, 2, 3))
    for (let at = 0; at < bytes.length; at += 1) {
      for (const damaged of [bytes.subarray(0, at), bytes.with(at, bytes[at] ^ 1)]) {
        await expect(unseal(FORMAT, damaged)).rejects.toMatchObject({
          code: expect.stringMatching(/corrupt_data|unsupported_format/),
        })
      }
    }
  })

  it('from a later release is told from a damaged one', async () => {
    const { bytes } = await seal({ ...FORMAT, version: 2 }, {})
    await expect(unseal(FORMAT, bytes)).rejects.toThrow(/note has format 2.*upgrade/)
    expect(() => decodeDescriptor(Buffer.from('{"format":2}'))).toThrow(/upgrade/)
  })
})

it('a log entry reads back as it was written, at any dimension', async () => {
  const rows = fc.integer({ min: 1, max: 40 }).chain((length) =>
    fc.array(
      fc.record({
        chunk,
        scale: fc.float({ noNaN: true }),
        codes: fc.int8Array({ minLength: length, maxLength: length }),
      }),
    ),
  )
  const property = fc.asyncProperty(name, rows, fc.maxSafeNat(), async (id, given, watermark) => {
    const piece = {
      op: 'upsert',
      id,
      fields: { version: null, metadata: {} },
      firstChunk: 0,
      chunks: given.map((row) => row.chunk),
      last: true,
    }
    const vectors = given.map(({ scale, codes }) => ({ scale, codes }))
    const entry = {
      previous: null,
      watermark,
      chunkTotal: given.length,
      records: [piece, { op: 'delete', id }],
      vectors,
    }
    const { bytes, checksum } = await encodeEntry(entry)
    expect(await decodeEntry(bytes)).toEqual({ ...entry, checksum })
  })
  await fc.assert(property, SEEDED)
})

it('a body reads back as it was written', async () => {
  const rows = fc.array(fc.tuple(chunk, fc.float32Array({ minLength: 5, maxLength: 5, noNaN: true })))
  const property = fc.asyncProperty(text, rows, async (whole, given) => {
    const body = {
      text: whole,
      chunks: given.map(([one]) => one),
      vectors: given.map(([, vector]) => vector),
    }
    expect(await decodeBody(await encodeBody(body))).toEqual(body)
  })
  await fc.assert(property, SEEDED)
})

it("a tenant is one subject token, which is no other tenant's", () => {
  const property = fc.property(name, fc.maxSafeNat(), (tenant, position) => {
    const token = encodeTenant(tenant)
    expect(token).toMatch(/^[\w%-]+$/)
    expect(decodeTenant(token)).toBe(tenant)
    const mark = { coreId: 'ab12', position }
    expect(decodeWriteToken(tenant, encodeWriteToken(tenant, mark))).toEqual(mark)
    expect(() => decodeWriteToken(`${tenant}x`, encodeWriteToken(tenant, mark))).toThrow(/another tenant/)
  })
  fc.assert(property, SEEDED)
  expect(['%61', '%2e', '%'].map(decodeTenant)).toEqual([null, null, null])
})

it('documents keep their shards, and spread evenly over them', () => {
  expect(['guide', 'docs/a.md', '茶', ''].map((id) => shardOf(id, 64))).toMatchInlineSnapshot(`
    [
      36,
      29,
      27,
      11,
    ]
  `)
  const sizes = Array(8).fill(0)
  for (let at = 0; at < 8000; at += 1) sizes[shardOf(`row-${at}`, 8)] += 1
  expect(Math.max(...sizes)).toBeLessThan(1100)
})
