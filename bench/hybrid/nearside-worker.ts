import kernel from '../../dist/wasm/shard.wasm'
import { fuse, toShardQuery } from '../../shared/shard/fusion.ts'
import { ShardKernel } from '../../shared/shard/memory-pool.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { quantize } from '../../shared/shard/sq8.ts'
import { DIMENSION, engineWorker, TOP_K } from './engine.ts'

const model = { name: 'benchmark', fingerprint: '00', pooling: 'mean', dimension: DIMENSION } as const
const shard = Shard.create(new ShardKernel(kernel), model)

export default engineWorker({
  add(id, { text, vector }, shelf) {
    shard.upsert({ id, metadata: { shelf }, chunks: [{ text, vector: quantize(vector) }] })
  },
  settle() {
    while (shard.maintain());
  },
  search({ text, vector }, { mode, shelf }) {
    const query = {
      text: mode === 'vector' ? undefined : text,
      vector: mode === 'keyword' ? undefined : vector,
      filter: shelf === undefined ? undefined : { shelf },
      topK: TOP_K,
    }
    return fuse([shard.search(toShardQuery(query))], query).length
  },
})
