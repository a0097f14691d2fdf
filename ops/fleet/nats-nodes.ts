import { isIPv6 } from 'node:net'
import type { FleetConfig } from './config.ts'

export function hostAndPort(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`
}

export function isLoopback(host: string): boolean {
  return /^(localhost|::1|127(\.\d+){3})$/.test(host)
}

/** Where ingest connects. */
export function natsServers({ nats }: FleetConfig): string[] {
  return (
    nats.servers ??
    nats.nodes.map(({ host, port }) => `${nats.tls ? 'tls' : 'nats'}://${hostAndPort(host, port)}`)
  )
}

/** Where a region's edges connect. */
export function natsWebsockets({ nats, regions }: FleetConfig, region: string): string[] {
  return (
    regions[region].websockets ??
    nats.nodes.map(
      ({ host, websocketPort }) => `${nats.tls ? 'wss' : 'ws'}://${hostAndPort(host, websocketPort)}`,
    )
  )
}
