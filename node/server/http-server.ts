import { once } from 'node:events'
import { createServer } from 'node:http'
import { type AddressInfo, createServer as createTcpServer, isIPv6, type Server } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import { NearsideError } from '../../shared/base/errors.ts'
import { isSystemError } from '../system/json-file.ts'

// Longer than any proxy's or client's own, so that it is never we who close a connection as it is reused.
const KEEP_ALIVE_MS = 120_000
const CLOSE_GRACE_MS = 1000
const IDLE_SWEEP_MS = 20

export interface Address {
  host: string
  /** 0 takes a free port. */
  port: number
}

export interface HttpServer {
  url: string
  /** Stops listening. Responses under way get `graceMs`, and are then cut. */
  close(graceMs?: number): Promise<void>
}

export interface RunningTier {
  url: string
  stop(): Promise<void>
}

export function httpUrl({ host, port }: Address): string {
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`
}

async function listen(server: Server, purpose: string, { host, port }: Address): Promise<number> {
  try {
    await once(server.listen({ host, port, backlog: 4096 }), 'listening')
    return (server.address() as AddressInfo).port
  } catch (cause) {
    if (!isSystemError(cause, 'EADDRINUSE')) throw cause
    const detail = `Port ${port}, for ${purpose}, is already in use. Stop what holds it, or choose another port.`
    throw new NearsideError('invalid_config', detail, { cause })
  }
}

export interface HeldPort {
  port: number
  release(): Promise<void>
}

/** Keeps a port from others until the process that is to listen there starts. */
export async function holdPort(purpose: string, address: Address): Promise<HeldPort> {
  const server = createTcpServer((socket) => socket.destroy())
  const port = await listen(server, purpose, address)
  return {
    port,
    async release() {
      if (server.listening) await once(server.close(), 'close')
    },
  }
}

/** Checks that another process could listen there, and says on which port. */
export async function requireFreePort(purpose: string, address: Address): Promise<number> {
  const { port, release } = await holdPort(purpose, address)
  await release()
  return port
}

export async function serveHttp(
  purpose: string,
  address: Address,
  fetch: (request: Request) => Response | Promise<Response>,
): Promise<HttpServer> {
  const listener = getRequestListener((request) => fetch(request), { overrideGlobalObjects: false })
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, listener)
  const port = await listen(server, purpose, address)
  return {
    url: httpUrl({ host: address.host, port }),
    async close(graceMs = CLOSE_GRACE_MS) {
      if (!server.listening) return
      const cut = setTimeout(() => server.closeAllConnections(), graceMs)
      // A kept-alive connection would otherwise stay open after its last response.
      const sweep = setInterval(() => server.closeIdleConnections(), IDLE_SWEEP_MS)
      await once(server.close(), 'close')
      clearInterval(sweep)
      clearTimeout(cut)
    },
  }
}
