import { readFileSync } from 'node:fs'
import { ShardKernel } from '../shared/shard/memory-pool.ts'
import { packagePath } from './system/package-path.ts'

let compiled: WebAssembly.Module | undefined

/** A new pool of memories. The WASM is compiled once per thread. */
export function loadShardKernel(): ShardKernel {
  compiled ??= new WebAssembly.Module(readFileSync(packagePath('dist/wasm/shard.wasm')))
  return new ShardKernel(compiled)
}
