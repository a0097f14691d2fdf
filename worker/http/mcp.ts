import { NearsideError } from '../../shared/base/errors.ts'
import type { Exchange } from '../query/context.ts'
import { identify } from './intake.ts'
import type { Route } from './route.ts'

/** MCP requires this check. The CORS wildcard does not pass it: a browser's origin must be named. */
function checkOrigin({ request, edge }: Exchange): void {
  const origin = request.headers.get('origin')
  if (origin === null || origin === new URL(request.url).origin) return
  if (origin !== '*' && edge.settings.cors.origins.includes(origin)) return
  throw new NearsideError(
    'forbidden',
    'This origin may not call /mcp; name it in the setting "cors.origins".',
  )
}

export const MCP_ROUTE: Route = {
  method: 'post',
  path: '/mcp',
  summary: 'The Model Context Protocol, 2026-07-28 and 2025, with the tools `search`, `ask` and `fetch`.',
  async handle(exchange) {
    checkOrigin(exchange)
    const visitor = await identify(exchange)
    // The SDK builds its schemas when it is imported, which most isolates need never pay for.
    const { serveMcp } = await import('./mcp-server.ts')
    return serveMcp(exchange, visitor)
  },
}
