import { setImmediate } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { loadShardKernel } from '../../node/shard-kernel.ts'
import { Shard } from '../../shared/shard/index.ts'
import { BENCH_MODEL } from './engine.ts'
import { mebibytes, printTable } from './report.ts'
import type { ShardEngine } from './shard-engine.ts'

const LOADS = 3

/** Leaves the shard maintained and freshly loaded. */
export async function reportFootprint(shard: ShardEngine, chunkCount: number): Promise<void> {
  const builtBytes = await shard.bytes()
  await shard.maintain()
  const loadsMs = []
  for (let load = 0; load < LOADS; load++) loadsMs.push(await shard.reload())
  const stored = await shard.serialize()
  const { peakBytes, steadyBytes } = await measureLoading(stored)
  printTable(
    [`${chunkCount.toLocaleString('en-US')} chunks, with keywords and metadata`, ''],
    [
      ['`shard.bytes` as built, MiB', mebibytes(builtBytes)],
      ['`shard.bytes` as loaded, MiB', mebibytes(await shard.bytes())],
      ["V8's count once loaded, in Node, MiB", mebibytes(steadyBytes)],
      ["V8's peak while loading, with garbage but not the input, MiB", mebibytes(peakBytes)],
      ['Stored, MiB', mebibytes(stored.length)],
      [
        'Load from memory, first / best, ms',
        `${Math.round(loadsMs[0])} / ${Math.round(Math.min(...loadsMs))}`,
      ],
    ],
  )
}

/** Checks `shard.bytes` against the runtime's own figures, which workerd does not give a Worker. */
async function measureLoading(stored: Uint8Array): Promise<{ peakBytes: number; steadyBytes: number }> {
  const kernel = loadShardKernel()
  const baseBytes = await settledBytes()
  let peakBytes = 0
  function* parts(): Generator<Uint8Array> {
    for (let offset = 0; offset < stored.length; offset += 2 ** 18) {
      yield stored.subarray(offset, offset + 2 ** 18)
      peakBytes = Math.max(peakBytes, usedBytes() - baseBytes)
    }
  }
  const shard = await Shard.load(kernel, parts(), BENCH_MODEL)
  const steadyBytes = (await settledBytes()) - baseBytes
  shard.dispose()
  return { peakBytes, steadyBytes }
}

/** `external` covers array buffers and WASM memories. */
function usedBytes(): number {
  const { heapUsed, external } = process.memoryUsage()
  return heapUsed + external
}

async function settledBytes(): Promise<number> {
  setFlagsFromString('--expose-gc')
  // Array buffers are freed in the background, after the collection that finds them dead.
  for (let pass = 0; pass < 3; pass++) {
    runInNewContext('gc')()
    await setImmediate()
  }
  return usedBytes()
}
