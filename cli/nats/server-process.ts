import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { createInterface } from 'node:readline'
import { NearsideError } from '../../shared/errors.ts'
import { tether } from '../tiers/tether.ts'
import { ensureNatsServer } from './server-binary.ts'

const LINES_KEPT = 5

export interface NatsProcess {
  pid: number
  port: number
  websocketPort: number
  /** Resolves when the process has ended, for any reason, with the last that it said. */
  ended: Promise<string>
  stop(signal?: NodeJS.Signals): Promise<void>
}

/** Writes the configuration to `configPath`, and resolves once a server listens with it. */
export async function startNatsServer(configPath: string, config: string): Promise<NatsProcess> {
  const program = await ensureNatsServer()
  mkdirSync(dirname(configPath), { recursive: true })
  writeFileSync(configPath, config, { mode: 0o600 })
  // In a process group of its own, so that Ctrl-C reaches it only after ingest has finished its commit.
  const child = spawn(program, ['--config', configPath], {
    stdio: ['ignore', 'ignore', 'pipe'],
    detached: true,
    windowsHide: true,
  })
  await once(child, 'spawn')
  tether(child)
  const lastLines: string[] = []
  const ended = once(child, 'close').then(() => lastLines.join('\n'))
  const ports = { port: 0, websocketPort: 0 }
  await new Promise<void>((resolve, reject) => {
    createInterface(child.stderr).on('line', (line) => {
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
    ended,
    async stop(signal = 'SIGTERM') {
      child.kill(signal)
      await ended
    },
  }
}
