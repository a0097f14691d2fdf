import { createHash } from 'node:crypto'
import { expect, it } from 'vitest'
import { fieldBytesOf } from '../../ingest/logs/shard-size.ts'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { modelOf, settle } from '../shard/setup.ts'

let serial = 0
const noise = (bytes) => createHash('shake256', { outputLength: bytes }).update(`${serial++}`).digest()
const word = (length) => noise(length).toString('base64url').slice(0, length)
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at))

it.each([
  ['1,480 keys of its own', 60, () => ['a', Object.fromEntries(times(1480, () => [word(6), 1]))]],
  ['one long value', 60, () => ['a', { text: word(16_000) }]],
  ['a long list under a long key', 60, () => ['a', { [word(240)]: times(2500, (at) => at) }]],
  ['fractions', 60, () => ['a', { at: times(1000, () => noise(4).readUInt32BE() / 7) }]],
  ['Chinese', 60, () => ['a', { text: String.fromCharCode(...Array.from(noise(5000), (n) => 0x4e00 + n)) }]],
  ['a long id', 2000, () => [word(500), {}]],
])('reckons documents with %s at no less than they take, and not twice that', (_, count, make) => {
  const shard = Shard.create(loadShardKernel(), modelOf(8))
  const emptyBytes = shard.bytes
  let reckoned = 0
  for (let at = 0; at < count; at++) {
    const [stem, metadata] = make()
    shard.upsert({ id: stem + at, metadata, chunks: [] })
    reckoned += fieldBytesOf(stem + at, metadata)
  }
  settle(shard)
  const ratio = reckoned / (shard.bytes - emptyBytes)
  expect(ratio).toBeGreaterThanOrEqual(1)
  expect(ratio).toBeLessThan(2)
})
