import { once } from 'node:events'
import { type AddressInfo, connect, createServer, type Socket } from 'node:net'

/** A TCP relay on loopback that delays and counts what crosses it. It loses nothing and has no bandwidth limit. */
export interface WanLink {
  /** The target's URL, by way of the relay. */
  url: string
  roundTripMs: number
  /** In both directions, HTTP headers included. */
  bytes: number
  close(): void
}

export async function openWanLink(target: string, roundTripMs = 0): Promise<WanLink> {
  const sockets = new Set<Socket>()

  function relay(from: Socket, to: Socket): void {
    // Timers of one duration fire in the order that they were set, so bytes stay in order.
    const later = (act: () => void) => (link.roundTripMs > 0 ? setTimeout(act, link.roundTripMs / 2) : act())
    sockets.add(from)
    from.on('data', (bytes) => {
      link.bytes += bytes.length
      later(() => to.write(bytes))
    })
    from.on('error', () => {})
    from.on('close', () => {
      sockets.delete(from)
      later(() => to.destroySoon())
    })
  }

  const { port } = new URL(target)
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port: Number(port), noDelay: true })
    relay(near, far)
    relay(far, near)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const link: WanLink = {
    url: target.replace(`:${port}`, `:${(server.address() as AddressInfo).port}`),
    roundTripMs,
    bytes: 0,
    close() {
      server.close()
      for (const socket of sockets) socket.destroy()
    },
  }
  return link
}
