/** The edge's own port reaches any one of its processes. Probes and Prometheus need all of them. */
import { Hono } from 'hono'
import { probeRoutes } from '../../node/server/probe-routes.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import { MetricsRegistry } from '../../shared/base/metrics.ts'
import { problemResponse } from '../../shared/http/problem-response.ts'
import { mountRoutes } from '../../shared/http/router.ts'
import type { EdgeProcess, EdgeSupervisor } from './edge-supervisor.ts'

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

async function scrape({ url }: EdgeProcess, authorization: string): Promise<string> {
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

function isReady({ notReady, fault }: EdgeProcess): boolean {
  return notReady === null && fault === null
}

export function adminApp(supervisor: EdgeSupervisor, log: Logger): Hono<{ Bindings: object }> {
  const { processes } = supervisor
  const warmCount = (): number => processes.filter(isReady).length
  const own = new MetricsRegistry()
  own.gauge('nearside_edge_processes_ready', 'Processes that are warm.', warmCount)
  own.gauge('nearside_edge_process_restarts', 'Since this edge started.', () =>
    processes.reduce((sum, { restarts }) => sum + restarts, 0),
  )
  const routes = probeRoutes({
    about: () => ({
      processes: processes.map((child) => ({
        pid: child.workerd?.pid,
        url: child.url,
        ready: isReady(child),
        restarts: child.restarts,
      })),
    }),
    fault() {
      if (supervisor.draining) return 'This edge is shutting down.'
      const failing = processes.find(({ fault }) => fault !== null)
      if (failing) return `Process ${failing.index}: ${failing.fault}`
      // One process that restarts must not take the machine out of service.
      const cold = processes.find(({ notReady }) => notReady !== null)
      return cold && (!supervisor.started || warmCount() === 0)
        ? `Process ${cold.index}: ${cold.notReady}`
        : null
    },
    async metrics({ headers }) {
      const texts = await Promise.all(
        processes.map((child) => scrape(child, headers.get('authorization') ?? '')),
      )
      return mergeMetrics(texts) + own.render()
    },
  })
  const app = new Hono<{ Bindings: object }>().onError((error) => problemResponse(error, log))
  return mountRoutes(app, routes, (route, http) => route.handle(http.req.raw))
}
