// Chooses, query by query, between the graph and an exact scan.
import { BestHits, type ChunkHit, type DocumentCap } from './best-hits.ts'
import { BEAM_MAX, type GraphKernel, NONE } from './graph-kernel.ts'

export interface SearchEffort {
  /** The narrowest that the graph's beam may be. It is never narrower than `depth`. */
  efSearch?: number
  /**
   * The beam widens to hold every node whose cosine distance is within this share of the tenth best's.
   * Recall and time grow with it. With 0, the search is plain HNSW.
   */
  margin?: number
  /** `exact` always scans. `graph` scans only if the graph yields too few hits. The default picks the cheaper. */
  strategy?: 'auto' | 'graph' | 'exact'
}

/** One search of a kernel whose query, and allowed nodes if `filtered`, are set. */
export interface SearchPlan extends SearchEffort {
  depth: number
  perDocument: DocumentCap | undefined
  filtered: boolean
  matchCount: number
}

const DEFAULT_EF_SEARCH = 48
/** A beam scores about this many vectors for each of its places, when every node matches. */
const VISITS_PER_PLACE = 18
/** A vector costs this much more in the graph, where it is found at random, than in a scan. */
const GRAPH_VISIT_COST = 2
const UNLIMITED = 2 ** 31 - 1

/** Paths are longer in a larger graph, so equal recall takes a wider margin. */
function defaultMargin(nodeCount: number): number {
  return 0.13 + 0.03 * Math.max(0, Math.log10(nodeCount / 50_000))
}

/** A query that is near nothing ties with much of the shard. This bounds what it can cost. */
function widestBeam(nodeCount: number): number {
  return Math.min(BEAM_MAX, Math.round(2 * Math.sqrt(nodeCount)))
}

export function findHits(kernel: GraphKernel, plan: SearchPlan): ChunkHit[] {
  if (plan.matchCount === 0) return []
  return (plan.strategy === 'exact' ? undefined : searchGraph(kernel, plan)) ?? scanAll(kernel, plan)
}

/** Nothing, if a scan is cheaper or is the only way to fill the list. */
function searchGraph(kernel: GraphKernel, plan: SearchPlan): ChunkHit[] | undefined {
  const { depth, perDocument, filtered, matchCount } = plan
  const nodeCount = kernel.nodeCount()
  const margin = plan.margin ?? defaultMargin(nodeCount)
  // A filter that excludes the query's surroundings costs far more than its share suggests. Giving up
  // at the price of a scan bounds the worst case at twice the best choice.
  const workMax = plan.strategy === 'graph' ? UNLIMITED : matchCount / GRAPH_VISIT_COST
  // Hits that the cap turns away need a wider beam to replace them.
  for (let ef = Math.max(depth, plan.efSearch ?? DEFAULT_EF_SEARCH); ef <= BEAM_MAX; ef *= 4) {
    if (ef * VISITS_PER_PLACE * (nodeCount / matchCount) ** 0.75 > workMax) break
    const efMax = Math.max(ef, widestBeam(nodeCount))
    const count = kernel.search(ef, efMax, margin, perDocument ? efMax : depth, filtered, workMax)
    const best = new BestHits(depth, perDocument)
    collect(kernel, count, best)
    const hits = best.ranked()
    if (hits.length === depth || count === matchCount) return hits
    if (count < ef) break
  }
  return undefined
}

function scanAll(kernel: GraphKernel, plan: SearchPlan): ChunkHit[] {
  const best = new BestHits(plan.depth, plan.perDocument)
  for (let from = 0; from !== NONE; from = kernel.scanPosition()) {
    collect(kernel, kernel.scan(from, plan.filtered, best.scoreFloor), best)
  }
  return best.ranked()
}

function collect(kernel: GraphKernel, count: number, best: BestHits): void {
  if (count === 0) return
  const hits = new DataView(kernel.memory.buffer, kernel.transferAddress() >>> 0, count * 8)
  for (let offset = 0; offset < count * 8; offset += 8) {
    best.offer(hits.getUint32(offset, true), hits.getFloat32(offset + 4, true))
  }
}
