import type { Trace } from '../../shared/http/trace.ts'
import type { Metrics } from '../../shared/wire/search.ts'
import type { EdgeEnv } from '../runtime/environment.ts'
import type { EdgeModel } from '../runtime/models/edge-model.ts'
import type { Retriever } from '../runtime/retriever.ts'
import type { Lifetime } from '../runtime/single-flight.ts'
import type { Edge, Region } from './edge.ts'

/** One HTTP request, and what serving it may use. */
export interface Exchange extends Lifetime {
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
  /** Filled in along the way, for the response's headers and the log. */
  tenant?: string
  metrics?: Metrics
  errorCode?: string
  /** Set for a response that goes on after its headers. */
  ended?: Promise<void>
}

/** The types of Hono's context on every route. */
export interface RouteEnv {
  Bindings: { exchange: Exchange }
}
