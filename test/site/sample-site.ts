import { loadShardKernel } from '../../node/shard-kernel.ts'
import { writeSiteAssets } from '../../ops/site/site-assets.ts'
import type { SiteDocument } from '../../shared/replication/site-format.ts'
import { Shard } from '../../shared/shard/shard.ts'
import { quantize } from '../../shared/shard/sq8.ts'

export function axis(index: number, dimension = 4) {
  return Float32Array.from({ length: dimension }, (_, at) => (at === index % dimension ? 1 : 0))
}

/** Writes the assets of a site whose nth document lies on the nth axis, with no model. */
export function writeSample(folder: string, documents: SiteDocument[], dimension = 4) {
  const model = { name: 'axes', fingerprint: 'a'.repeat(64), pooling: 'mean' as const, dimension }
  const shard = Shard.create(loadShardKernel(), model)
  for (const [index, { id, fields, chunks }] of documents.entries()) {
    const vector = quantize(axis(index, dimension))
    shard.upsert({ id, metadata: fields.metadata, chunks: chunks.map(({ text }) => ({ text, vector })) })
  }
  return writeSiteAssets(folder, { tenant: 'demo', shard, documents })
}
