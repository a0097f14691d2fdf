import type { Operation } from '../../shared/http/openapi.ts'
import type { Exchange } from '../query/context.ts'

/** A handler beside its OpenAPI description, so that neither exists without the other. */
export interface Route extends Operation {
  handle(exchange: Exchange): Response | Promise<Response>
  /** Gets no CORS headers, so that no page of another origin can read it. */
  sameOrigin?: boolean
  /** Rewrites a problem response, for clients that expect another shape. */
  reshapeError?(problem: Response): Promise<Response>
}
