/** The edge's own port reaches any one of its processes. Probes and Prometheus need all of them. */
import { Hono } from 'hono'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import { METRICS_CONTENT_TYPE, MetricsRegistry } from '../../shared/base/metrics.ts'
import { noSuchRoute, problemResponse } from '../../shared/http/problem-response.ts'
import type { EdgeSupervisor, Slot } from './edge-supervisor.ts'

const SCRAPE_WAIT_MS = 5000

/** One exposition from several: each family once, and each sample labelled with its process. */
export function mergeMetrics(texts: readonly string[]): string {
  const families = new Map<string, Set<string>>()
  for (const [process, text] of texts.entries()) {
    let family = new Set<string>()
    for (const line of text.split('\n').filter(Boolean)) {
      if (line.startsWith('# HELP')) {
        family = families.get(line) ?? new Set()
        families.set(line, family)
      }
      const label = (_: string, name: string, next: string): string =>
        `${name}{process="${process}"${next === '{' ? ',' : '} '}`
      family.add(line.replace(/^(\w+)([{ ])/, label))
    }
  }
  return [...families.values()].flatMap((lines) => [...lines].map((line) => `${line}\n`)).join('')
}

async function scrape({ url }: Slot, authorization: string): Promise<string> {
  if (url === null) return ''
  const request = {
    headers: { authorization, connection: 'close' },
    signal: AbortSignal.timeout(SCRAPE_WAIT_MS),
  }
  const response = await fetch(`${url}/metrics`, request).catch(() => null)
  if (response?.status === 401)
    throw new NearsideError('unauthorized', ((await response.json()) as { detail: string }).detail)
  return response?.ok ? response.text() : ''
}

function isReady({ obstacle, fault }: Slot): boolean {
  return obstacle === null && fault === null
}

export function adminApp(supervisor: EdgeSupervisor, log: Logger): Hono {
  const { slots } = supervisor
  const warmCount = (): number => slots.filter(isReady).length
  const own = new MetricsRegistry()
  own.gauge('nearside_edge_processes_ready', 'Processes that are warm.', warmCount)
  own.gauge('nearside_edge_process_restarts', 'Since this edge started.', () =>
    slots.reduce((sum, { restarts }) => sum + restarts, 0),
  )
  return new Hono()
    .get('/healthz', (http) => {
      const processes = slots.map((slot) => ({
        pid: slot.workerd?.pid,
        url: slot.url,
        ready: isReady(slot),
        restarts: slot.restarts,
      }))
      return http.json({ status: 'ok', processes })
    })
    .get('/readyz', (http) => {
      if (supervisor.draining) throw new NearsideError('unavailable', 'This edge is shutting down.')
      const failing = slots.find(({ fault }) => fault !== null)
      if (failing) throw new NearsideError('unavailable', `Process ${failing.index}: ${failing.fault}`)
      // One process that restarts must not take the machine out of service.
      const cold = slots.find(({ obstacle }) => obstacle !== null)
      if (cold !== undefined && (!supervisor.started || warmCount() === 0))
        throw new NearsideError('unavailable', `Process ${cold.index}: ${cold.obstacle}`)
      return http.json({ status: 'ready' })
    })
    .get('/metrics', async (http) => {
      const texts = await Promise.all(
        slots.map((slot) => scrape(slot, http.req.header('authorization') ?? '')),
      )
      return http.body(mergeMetrics(texts) + own.render(), 200, { 'content-type': METRICS_CONTENT_TYPE })
    })
    .notFound((http) => problemResponse(noSuchRoute(http.req.raw), log))
    .onError((error) => problemResponse(error, log))
}
