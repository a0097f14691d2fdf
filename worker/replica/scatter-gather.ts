import type { ChunkRange } from '../../shared/answer/neighbours.ts'
import { shardOf } from '../../shared/replication/partition.ts'
import { findingsOf } from '../../shared/shard/findings.ts'
import { type FusedHit, fuse } from '../../shared/shard/fusion.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import { toLegRanks } from '../runtime/candidates.ts'
import type { Freshness, Retrieval, RetrievalQuery } from '../runtime/retriever.ts'
import { type ShardReply, unwrap } from './calls.ts'
import type { ShardHandle } from './environment.ts'

// A document may change between the search and the reading of its text. After this many tries it is left out.
const ATTEMPTS_MAX = 3

function summarize(replies: readonly ShardReply[], revision: string): Retrieval {
  const ages = replies.map(({ stalenessMs }) => stalenessMs)
  return {
    candidates: null,
    revision,
    stalenessMs: ages.every((age) => age !== null) ? Math.max(...ages) : null,
    stale: replies.some(({ stale }) => stale),
    cold: replies.some(({ cold }) => cold),
  }
}

/** Reads the winners' text from the shards that found them. */
async function readText(
  shards: readonly ShardHandle[],
  replies: readonly ShardReply[],
  fused: readonly FusedHit[],
): Promise<Array<Candidate | null>> {
  const found = new Map<FusedHit, Candidate | null>()
  await Promise.all(
    shards.map(async ({ stub, assignment }, at) => {
      const own = fused.filter(({ documentId }) => shardOf(documentId, shards.length) === assignment.shard)
      if (own.length === 0) return
      const candidates = await unwrap(stub.candidates(assignment, own, replies[at].sequence))
      for (const [index, hit] of own.entries()) found.set(hit, candidates[index])
    }),
  )
  return fused.map((hit) => found.get(hit) ?? null)
}

/** Searches every shard of a generation, and fuses their raw scores once. */
export async function searchShards(
  shards: readonly ShardHandle[],
  query: RetrievalQuery,
  freshness: Freshness,
): Promise<Retrieval> {
  const { explain, knownRevision } = query
  const alone = shards.length === 1
  let known = knownRevision?.split('.')
  let cold = false
  for (let attempt = 1; ; attempt += 1) {
    const replies = await Promise.all(
      shards.map(({ stub, assignment }, at) =>
        unwrap(stub.search(assignment, { ...query, knownRevision: known?.[at + 1] }, freshness, alone)),
      ),
    )
    const revision = [shards[0].assignment.generation, ...replies.map((reply) => reply.revision)].join('.')
    const summary = summarize(replies, revision)
    cold ||= summary.cold
    if (revision === knownRevision) return { ...summary, cold }
    known = undefined
    const [{ found }] = replies
    if (found !== null && 'candidates' in found) {
      return { ...summary, cold, ...found }
    }
    const hits = replies.flatMap((reply) =>
      reply.found !== null && 'hits' in reply.found ? [reply.found.hits] : [],
    )
    // Some shards skipped their search, as unchanged, but the fusion needs them all.
    if (hits.length < shards.length) continue
    const fused = fuse(hits, query)
    const read = await readText(shards, replies, fused)
    const candidates = read.filter((candidate) => candidate !== null)
    const leftOut = read.length - candidates.length
    if (leftOut > 0 && attempt < ATTEMPTS_MAX) continue
    return {
      ...summary,
      ...findingsOf(hits),
      cold,
      candidates,
      leftOut,
      ranks: explain ? fused.map(toLegRanks) : undefined,
    }
  }
}

/** Reads each range from the shard that holds its document. */
export async function readShards(
  shards: readonly ShardHandle[],
  ranges: readonly ChunkRange[],
  freshness: Freshness,
): Promise<Candidate[][]> {
  const found = new Map<ChunkRange, Candidate[]>()
  await Promise.all(
    shards.map(async ({ stub, assignment }) => {
      const own = ranges.filter(({ documentId }) => shardOf(documentId, shards.length) === assignment.shard)
      if (own.length === 0) return
      const chunks = await unwrap(stub.read(assignment, own, freshness))
      for (const [at, range] of own.entries()) found.set(range, chunks[at])
    }),
  )
  return ranges.map((range) => found.get(range) ?? [])
}
