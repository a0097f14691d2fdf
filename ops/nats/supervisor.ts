import { statfs } from 'node:fs/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { messageOf } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import type { NatsProcess, NatsServer } from './server-process.ts'

const POLL_MS = 1000
// A few of NATS's 8 MiB block files, so that it does not fail again at once.
const ROOM_BYTES = 32 * 1024 * 1024
const ROOM_SHARE = 0.05

async function hasRoom(folder: string): Promise<boolean> {
  const { bavail, blocks, bsize } = await statfs(folder)
  return bavail * bsize >= Math.min(ROOM_BYTES, ROOM_SHARE * blocks * bsize)
}

/**
 * After one failed write, NATS stores nothing more until it is restarted. This restarts it once its disk
 * has room. Until then it is left running, because it can still be read, and so backed up.
 */
export async function superviseNats(start: () => Promise<NatsServer>, log: Logger): Promise<NatsProcess> {
  let server = await start()
  const stopping = new AbortController()
  const { signal } = stopping

  async function supervise(): Promise<string> {
    while (true) {
      const ended = server.ended.then(() => null)
      const said = await Promise.race([server.gaveUp, ended])
      if (said === null) return server.ended
      log.error({ folder: server.storeDir, said }, 'NATS cannot write; writes go on once its disk has room')
      do await sleep(POLL_MS)
      while (!signal.aborted && !(await hasRoom(server.storeDir)))
      await server.stop()
      if (signal.aborted) return server.ended
      server = await start()
      if (signal.aborted) await server.stop()
      else log.warn({}, 'restarted NATS, now that its disk has room')
    }
  }

  const ended = supervise().catch(messageOf)
  return {
    port: server.port,
    websocketPort: server.websocketPort,
    get pid() {
      return server.pid
    },
    ended,
    async stop(how) {
      stopping.abort()
      await server.stop(how)
      await ended
    },
  }
}
