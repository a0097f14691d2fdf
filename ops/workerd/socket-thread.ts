/** Listens, and then blocks for good: Node has no other way to hold a socket without accepting from it. */
import { type AddressInfo, createServer } from 'node:net'
import { parentPort, workerData } from 'node:worker_threads'

const server = createServer().listen({ ...workerData, backlog: 4096 }, () => {
  const { fd } = (server as unknown as { _handle: { fd: number } })._handle
  parentPort?.postMessage({ fd, port: (server.address() as AddressInfo).port })
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)
})
