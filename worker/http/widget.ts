import widget from '../../dist/web/widget/widget.txt'
import widgetAsk from '../../dist/web/widget/widget-ask.txt'
import { sha256Hex } from '../../shared/base/bytes.ts'
import { compressedReply } from './compression.ts'
import type { EdgeRoute } from './route.ts'

/** Short, since the names do not change with the version. */
const CACHING = 'public, max-age=300'

function scriptRoute([path, script]: [string, string]): EdgeRoute {
  let etag: string | undefined
  return {
    method: 'get',
    path,
    summary: 'A script of the search box.',
    open: true,
    unlisted: true,
    async handle({ request }) {
      etag ??= `W/"${(await sha256Hex(script)).slice(0, 16)}"`
      const headers = {
        etag,
        'cache-control': CACHING,
        'content-type': 'text/javascript; charset=utf-8',
        'x-content-type-options': 'nosniff',
      }
      if (request.headers.get('if-none-match') === etag) return new Response(null, { status: 304, headers })
      return compressedReply(request, script, headers)
    },
  }
}

export const WIDGET_ROUTES: EdgeRoute[] = Object.entries({
  '/widget.js': widget,
  '/widget-ask.js': widgetAsk,
}).map(scriptRoute)
