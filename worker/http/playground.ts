import page from '../../dist/playground/index.html'
import { noSuchRoute } from '../../shared/http/router.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'
import { PLAYGROUND_SETTINGS_PATH, type PlaygroundSettings } from '../../shared/wire/playground.ts'

/** `no-transform` keeps a proxy from adding a script, or changing the one whose hash the policy names. */
const HEADERS = { 'cache-control': 'no-cache, no-transform', 'x-content-type-options': 'nosniff' }

async function hashOfInline(tag: 'script' | 'style'): Promise<string> {
  const start = page.indexOf('>', page.indexOf(`<${tag}`)) + 1
  const text = page.slice(start, page.indexOf(`</${tag}>`, start))
  const digest = new Uint8Array(await crypto.subtle.digest('SHA-256', new TextEncoder().encode(text)))
  return `'sha256-${btoa(String.fromCharCode(...digest))}'`
}

/** The page runs only its own script, cannot turn a string into markup, and calls only our tiers. */
async function securityPolicy({ edges, ingest }: PlaygroundSettings): Promise<string> {
  const tiers = [...Object.values(edges), ...(ingest ? [ingest] : [])].map((url) => new URL(url).origin)
  return [
    "default-src 'none'",
    `script-src ${await hashOfInline('script')}`,
    `style-src ${await hashOfInline('style')}`,
    ["connect-src 'self'", ...tiers].join(' '),
    'img-src data:',
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; ')
}

export async function servePlayground(request: Request, edge: EdgeSettings): Promise<Response> {
  if (edge.playground === false) throw noSuchRoute(request)
  const { [edge.region]: _own, ...edges } = edge.playground.edges
  const token = edge.public === undefined ? 'required' : edge.auth === undefined ? 'unused' : 'optional'
  const settings: PlaygroundSettings = { ...edge.playground, region: edge.region, edges, token }
  const { pathname } = new URL(request.url)
  if (pathname === PLAYGROUND_SETTINGS_PATH) return Response.json(settings, { headers: HEADERS })
  if (pathname !== '/') throw noSuchRoute(request)
  const headers = {
    ...HEADERS,
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': await securityPolicy(settings),
    'referrer-policy': 'no-referrer',
  }
  return new Response(page, { headers })
}
