import type { Trace } from '../../shared/http/trace.ts'
import type { Metrics } from '../../shared/wire/search.ts'
import type { EdgeEnv } from '../runtime/environment.ts'
import type { EdgeModel } from '../runtime/models/edge-model.ts'
import type { Retriever } from '../runtime/retriever.ts'
import type { Lifetime } from '../runtime/single-flight.ts'
import type { Edge, Region } from './edge.ts'
import type { Progress } from './progress.ts'

/** Marks a request that another edge passed on, and names that edge's region. */
export const HOP_HEADER = 'nearside-hop'

/** One HTTP request, and what serving it may use. Each stage takes the parts that it needs. */
export interface RequestContext extends Lifetime {
  readonly edge: Edge
  readonly region: Region
  readonly nodeId: string
  readonly request: Request
  readonly env: EdgeEnv
  readonly trace: Trace
  readonly arrivedAtMs: number
  retriever(): Retriever
  loadModel(fingerprint: string): Promise<EdgeModel>
  /** Aborts `signal`, for a client that stopped reading. */
  hangUp(): void
  /** Another request's, if this one shares its work. */
  progress: Progress
  /** Filled in along the way, for the response's headers and the log. */
  tenant?: string
  metrics?: Metrics
  errorCode?: string
  /** Set for a response that goes on after its headers. */
  ended?: Promise<void>
}

/** The response's `metrics`, as they stand. They are also kept for its headers and the log. */
export function report(context: RequestContext): Metrics {
  const { edge, trace, nodeId, region, arrivedAtMs, progress } = context
  const isShared = progress.requestId !== trace.requestId
  if (isShared && context.metrics === undefined) edge.instruments.shared.add()
  context.metrics = {
    ...progress,
    requestId: trace.requestId,
    edgeNodeId: nodeId,
    region: region.name,
    stagesMs: { ...progress.stagesMs, total: progress.measured(edge.clock.now() - arrivedAtMs) },
    ...(isShared && { reused: 'in-flight' as const }),
  }
  return context.metrics
}
