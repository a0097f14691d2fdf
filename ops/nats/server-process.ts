import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { createInterface } from 'node:readline'
import { killWithParent } from '../../node/system/kill-with-parent.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { ensureNatsServer } from './server-binary.ts'

const LINES_KEPT = 5
// A stream whose write has failed once refuses all others, and a cluster's node turns JetStream off.
// A damaged message is logged the same way, but it stops nothing and a restart would not mend it.
const GIVES_UP = /\[ERR\].*(critical write error(?!: malformed)|will be DISABLED)/i

export interface NatsProcess {
  pid: number
  port: number
  websocketPort: number
  /** Resolves when the process has ended, for any reason, with the last that it said. */
  ended: Promise<string>
  stop(signal?: NodeJS.Signals): Promise<void>
}

export interface NatsServer extends NatsProcess {
  storeDir: string
  /** Resolves, with what it said, once it stores nothing more until it is restarted. */
  gaveUp: Promise<string>
}

/** Writes the configuration to `configPath`, and resolves once a server listens with it. */
export function startNatsServer(configPath: string, config: string): Promise<NatsServer> {
  mkdirSync(dirname(configPath), { recursive: true })
  writeFileSync(configPath, config, { mode: 0o600 })
  return runNatsServer(configPath)
}

/** `onLine` gets each line of the server's log. */
export async function runNatsServer(
  configPath: string,
  onLine?: (line: string) => void,
): Promise<NatsServer> {
  const program = await ensureNatsServer()
  // In a process group of its own, so that Ctrl-C reaches it only after ingest has finished its commit.
  const child = spawn(program, ['--config', configPath], {
    stdio: ['ignore', 'ignore', 'pipe'],
    detached: true,
    windowsHide: true,
  })
  await once(child, 'spawn')
  killWithParent(child)
  const lastLines: string[] = []
  const ended = once(child, 'close').then(() => lastLines.join('\n'))
  const ports = { port: 0, websocketPort: 0 }
  let storeDir = ''
  const lines = createInterface(child.stderr)
  const gaveUp = new Promise<string>((resolve) =>
    lines.on('line', (line) => GIVES_UP.test(line) && resolve(line)),
  )
  await new Promise<void>((resolve, reject) => {
    lines.on('line', (line) => {
      onLine?.(line)
      storeDir ||= line.match(/Store Directory: +"(.*)"$/)?.[1] ?? ''
      if (!line.includes('[INF]') && lastLines.push(line) > LINES_KEPT) lastLines.shift()
      const [, listener, port] = line.match(/Listening for (client|websocket) .*:(\d+)$/) ?? []
      if (listener !== undefined) ports[listener === 'client' ? 'port' : 'websocketPort'] = Number(port)
      if (line.endsWith('Server is ready')) resolve()
    })
    ended.then((said) => reject(new NearsideError('unavailable', `nats-server did not start:\n${said}`)))
  })
  return {
    ...ports,
    pid: child.pid as number,
    storeDir,
    gaveUp,
    ended,
    async stop(signal = 'SIGTERM') {
      child.kill(signal)
      await ended
    },
  }
}
