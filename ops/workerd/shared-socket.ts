import { once } from 'node:events'
import { Worker } from 'node:worker_threads'
import { type Address, httpUrl, requireFreePort } from '../../node/server/http-server.ts'
import { packagePath } from '../../node/system/package-path.ts'

/**
 * One listening socket, from which every workerd accepts for itself: there is no proxy, and a busy
 * process leaves new connections to an idle one. While a process restarts, none is refused.
 */
export interface SharedSocket {
  url: string
  /** Undefined on Windows, where the only process opens the socket itself. */
  fd: number | undefined
  close(): Promise<unknown>
}

export async function openSharedSocket(purpose: string, address: Address): Promise<SharedSocket> {
  const free = await requireFreePort(purpose, address)
  if (process.platform === 'win32')
    return { url: httpUrl({ ...address, port: free }), fd: undefined, close: async () => {} }
  const thread = new Worker(packagePath('dist/ops/workerd/socket-thread.js'), {
    workerData: address,
    execArgv: [],
  })
  const [{ fd, port }] = await once(thread, 'message')
  return { url: httpUrl({ host: address.host, port }), fd, close: () => thread.terminate() }
}
