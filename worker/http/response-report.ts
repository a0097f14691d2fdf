import type { Metrics } from '../../shared/wire/search.ts'
import type { RequestContext } from '../query/context.ts'

/** What a page on another origin may read. */
export const REPORT_HEADERS = [
  'nearside-path',
  'nearside-degraded',
  'server-timing',
  'traceparent',
  'x-request-id',
]

const PROBES = new Set(['/healthz', '/readyz', '/metrics'])

/** Names come from other tiers too, and a header takes only tokens. */
const token = (name: string): string => name.replace(/[^\w.+-]/g, '_')

const stepsOf = ({ degraded }: Metrics): string[] =>
  degraded.map(({ stage, reason }) => `${token(stage)}:${token(reason)}`)

function serverTiming({ stagesMs }: Metrics): string {
  return Object.entries(stagesMs)
    .map(([stage, ms]) => (ms === null ? token(stage) : `${token(stage)};dur=${ms}`))
    .join(', ')
}

export function addReportHeaders(headers: Headers, { trace, metrics }: RequestContext): void {
  headers.set('x-request-id', trace.requestId)
  headers.set('traceparent', trace.traceparent)
  if (metrics === undefined) return
  headers.set('nearside-path', metrics.path)
  headers.set('server-timing', serverTiming(metrics))
  if (metrics.degraded.length > 0) headers.set('nearside-degraded', stepsOf(metrics).join(', '))
}

function logResponse(context: RequestContext, route: string, status: number, ms: number | null): void {
  const { edge, trace, metrics, tenant, errorCode: code, region } = context
  const served = metrics && { path: metrics.path, degraded: stepsOf(metrics), reused: metrics.reused }
  const { requestId, traceId } = trace
  const line = { requestId, traceId, route, status, code, ms, tenant, region: region.name, ...served }
  edge.log[PROBES.has(route) ? 'debug' : 'info'](line, 'request')
}

/** `route` is a route's pattern, never the URL: neither a label nor a log line may hold a user's text. */
export function recordResponse(context: RequestContext, route: string, status: number): void {
  const { edge, ended } = context
  const ms = edge.clock.runsDuringCompute ? edge.clock.now() - context.arrivedAtMs : null
  edge.instruments.requests.add({ route, status: String(status) })
  if (ms !== null && status < 400) edge.instruments.duration.observe({ route }, ms / 1000)
  if ((status === 429 || status === 503) && !edge.refusalLogAllowance.tryTake()) return
  if (ended === undefined) logResponse(context, route, status, ms)
  else context.waitUntil(ended.then(() => logResponse(context, route, status, ms)))
}
