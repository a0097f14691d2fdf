import { once } from 'node:events'
import { createServer } from 'node:http'
import { onTestFinished } from 'vitest'

/** An HTTP server on loopback, for the length of the current test. */
export async function localServer(handler) {
  const server = createServer(handler).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const stop = () => server.close().closeAllConnections()
  onTestFinished(stop)
  return { url: `http://127.0.0.1:${server.address().port}`, stop }
}
