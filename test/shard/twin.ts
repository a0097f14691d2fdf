// The shard's vector leg in plain TypeScript: no graph, no SIMD and no integer query.
import { compileFilter } from '../../shared/shard/filter/match.ts'
import type { LegHit, ShardQuery } from '../../shared/shard/query.ts'
import type { ShardDocument } from '../../shared/shard/shard.ts'
import { dot } from '../harness/vectors.ts'

export class TwinShard {
  readonly documents = new Map<string, ShardDocument>()

  upsert(document: ShardDocument): void {
    this.documents.set(document.id, document)
  }

  delete(id: string): boolean {
    return this.documents.delete(id)
  }

  search({ vector, filter, depth, maxPerDocument }: ShardQuery & { vector: Float32Array }): LegHit[] {
    const bestFirst = (a: LegHit, b: LegHit) => b.score - a.score
    const matches = compileFilter(filter ?? {})
    return [...this.documents.values()]
      .filter(({ metadata = {} }) => matches(metadata))
      .flatMap(({ id, chunks }) =>
        [...chunks]
          .map(({ vector: { codes, scale } }, chunk) => ({
            documentId: id,
            chunk,
            score: dot(vector, codes) * scale,
          }))
          .sort(bestFirst)
          .slice(0, maxPerDocument),
      )
      .sort(bestFirst)
      .slice(0, depth)
  }
}

/** The share of `truth` that was matched. Equal vectors are interchangeable, so this goes by score. */
export function recall(hits: LegHit[], truth: LegHit[]): number {
  const floor = truth[truth.length - 1].score - 1e-4
  return hits.filter((hit) => hit.score >= floor).length / truth.length
}
