import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'

/** `reset` refuses everything. `silent` swallows both directions, and `deaf` only the broker's replies. */
export type Cut = 'reset' | 'silent' | 'deaf'

/** A TCP proxy to each of some loopback ports, all of which can be cut at once. */
export async function startLink(targetPorts: number[]) {
  const sockets = new Set<Socket>()
  let cut: Cut | null = null
  const dropAll = () => {
    for (const socket of sockets) socket.destroy()
  }

  function carry(from: Socket, to: Socket, lostBy: Cut[]) {
    sockets.add(from.setNoDelay())
    from.on('data', (bytes) => lostBy.includes(cut) || to.write(bytes))
    from.on('error', () => {})
    from.on('close', () => {
      sockets.delete(from)
      to.end()
    })
  }

  const servers = targetPorts.map((port) =>
    createServer((client) => {
      if (cut === 'reset') return void client.resetAndDestroy()
      const broker = connect(port, '127.0.0.1')
      carry(client, broker, ['silent'])
      carry(broker, client, ['silent', 'deaf'])
    }).listen(0, '127.0.0.1'),
  )
  await Promise.all(servers.map((server) => once(server, 'listening')))
  return {
    ports: servers.map((server) => server.address().port),
    cut(how: Cut) {
      cut = how
      if (how === 'reset') dropAll()
    },
    /** TCP never resumes after lost bytes, so the connections that lost some end. */
    heal() {
      cut = null
      dropAll()
    },
    close() {
      dropAll()
      for (const server of servers) server.close()
    },
  }
}
