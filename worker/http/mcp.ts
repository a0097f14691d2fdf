import { NearsideError } from '../../shared/base/errors.ts'
import type { RequestContext } from '../query/context.ts'
import type { EdgeRoute } from './route.ts'
import { identify } from './route.ts'

/** MCP requires this check. The CORS wildcard does not pass it: a browser's origin must be named. */
function checkOrigin({ request, edge }: RequestContext): void {
  const origin = request.headers.get('origin')
  if (origin === null || origin === new URL(request.url).origin) return
  if (origin !== '*' && edge.settings.cors.origins.includes(origin)) return
  throw new NearsideError(
    'forbidden',
    'This origin may not call /mcp; name it in the setting "cors.origins".',
  )
}

export const MCP_ROUTE: EdgeRoute = {
  method: 'post',
  path: '/mcp',
  summary: 'The Model Context Protocol, 2026-07-28 and 2025, with the tools `search`, `ask` and `fetch`.',
  async handle(context) {
    checkOrigin(context)
    const caller = await identify(context)
    // The SDK builds its schemas when it is imported, which most isolates need never pay for.
    const { serveMcp } = await import('./mcp-server.ts')
    return serveMcp(context, caller)
  },
}
