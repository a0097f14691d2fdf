import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync } from 'node:fs'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { type Address, httpUrl } from '../../node/server/http-server.ts'
import { killWithParent } from '../../node/system/kill-with-parent.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Logger } from '../../shared/base/logger.ts'
import { removeCutDatabases, removeOnReportedDamage } from './edge-storage.ts'
import type { SharedSocket } from './shared-socket.ts'
import type { WorkerdProgram } from './workerd-config.ts'

const SOCKET_FD = 3
const CONTROL_FD = 4
const LOOPBACK_OF: Record<string, string | undefined> = { '0.0.0.0': '127.0.0.1', '::': '::1' }
const INHERITED_VARIABLES = ['SystemRoot', 'SSL_CERT_FILE', 'SSL_CERT_DIR', 'TZ']

export interface WorkerdOptions {
  program: WorkerdProgram
  variables: Record<string, string>
  assetsDir: string
  storageDir: string
  socket: SharedSocket
  /** Where this process alone listens, beside the shared socket. */
  address: Address
  log: Logger
}

export interface WorkerdProcess {
  pid: number | undefined
  /** Resolves with the address of this process alone. */
  listening: Promise<string>
  /** Resolves with the exit code or the signal. */
  ended: Promise<string>
  /** SIGTERM lets requests under way finish. */
  kill(signal: NodeJS.Signals): void
}

/** The Worker's lines are JSON already. The runtime's own are wrapped, so that the log has one format. */
function relay(output: Readable, log: Logger, onLine: (line: string) => void): void {
  createInterface(output).on('line', (line) => {
    onLine(line)
    if (line.startsWith('{')) process.stderr.write(`${line}\n`)
    else if (line !== '') log.warn({ said: line }, 'workerd')
  })
}

export function startWorkerd({
  program,
  variables,
  assetsDir,
  storageDir,
  socket: shared,
  address,
  log,
}: WorkerdOptions): WorkerdProcess {
  mkdirSync(storageDir, { recursive: true })
  removeCutDatabases(storageDir, log)
  const args = [
    shared.fd === undefined
      ? `--socket-addr=shared=${new URL(shared.url).host}`
      : `--socket-fd=shared=${SOCKET_FD}`,
    `--socket-addr=own=${httpUrl(address).replace('http://', '')}`,
    `--control-fd=${CONTROL_FD}`,
    `--directory-path=assets=${assetsDir}`,
    `--directory-path=storage=${storageDir}`,
  ]
  // In a process group of its own, so that Ctrl-C drains it rather than ends it.
  const child = spawn(program.path, [...program.args, ...args], {
    env: {
      ...Object.fromEntries(INHERITED_VARIABLES.map((name) => [name, process.env[name]])),
      ...variables,
    },
    stdio: ['ignore', 'pipe', 'pipe', shared.fd ?? 'ignore', 'pipe'],
    detached: true,
    windowsHide: true,
  })
  if (child.pid !== undefined) killWithParent(child)
  const onLine = removeOnReportedDamage(storageDir, log)
  for (const fd of [1, 2]) relay(child.stdio[fd] as Readable, log, onLine)
  const ended = once(child, 'close').then(([code, signal]) => signal ?? `exit code ${code}`, String)
  const listening = new Promise<string>((resolve, reject) => {
    createInterface(child.stdio[CONTROL_FD] as Readable).on('line', (line) => {
      const { event, socket, port } = JSON.parse(line)
      if (event === 'listen' && socket === 'own')
        resolve(httpUrl({ host: LOOPBACK_OF[address.host] ?? address.host, port }))
    })
    ended.then((how) =>
      reject(new NearsideError('unavailable', `workerd did not start (${how}); its log says why.`)),
    )
  })
  return { pid: child.pid, listening, ended, kill: (signal) => void child.kill(signal) }
}
