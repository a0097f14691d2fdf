import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { promisify } from 'node:util'
import { jetstream } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { ensureSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import { assert, messageOf } from '../../shared/base/errors.ts'
import { changesSubject } from '../../shared/wire/subjects.ts'
import { CLI, temporaryFolder } from '../../test/harness/stack.ts'

export interface Tenant {
  send(
    method: string,
    path: string,
    body?: Uint8Array | ReadableStream,
    signal?: AbortSignal,
  ): Promise<Response>
  /** Over NATS. False if the intake is full. */
  publish(change: Uint8Array): Promise<boolean>
  /** Resolves once its writes are applied. */
  settle(): Promise<void>
  delete(): Promise<void>
}

export interface DevProcess {
  tenant(name: string): Promise<Tenant>
  /** Of the process that runs ingest, with its threads. */
  residentBytes(): Promise<number>
}

export function batchOf(changes: object[]): Uint8Array {
  return Buffer.from(JSON.stringify({ changes }))
}

/** Runs `nearside dev` as a process of its own, so that making the load costs ingest's event loop nothing. */
export async function withDevProcess(work: (dev: DevProcess) => Promise<void>): Promise<void> {
  const data = new DataFolder(temporaryFolder())
  const args = [CLI, 'dev', '--empty', '--json', '--port', '0', '--data', data.root]
  // A cache of vectors would spare the model the floods of an earlier run.
  const env = { ...process.env, NEARSIDE_VECTOR_CACHE: '' }
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'inherit'] })
  const closed = once(child, 'close')
  try {
    const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next()
    assert(line !== undefined, 'nearside dev starts')
    const { ingest, nats } = JSON.parse(line)
    const pipeline = await connect({ servers: nats, reconnect: false })
    const [key] = await ensureSigningKeys(data)

    async function tenant(name: string): Promise<Tenant> {
      const token = await signToken(key, { tenant: name, scopes: ['write', 'admin'], ttlSeconds: 3600 })
      const headers = { authorization: `Bearer ${token}` }
      const send: Tenant['send'] = (method, path, body, signal) =>
        fetch(ingest + path, { method, headers, body, signal, duplex: 'half' } as RequestInit)
      return {
        send,
        publish: (change) =>
          jetstream(pipeline)
            .publish(changesSubject(name), change)
            .then(
              () => true,
              (error) => {
                assert(
                  messageOf(error).includes('maximum bytes'),
                  `only a full intake refuses, not: ${messageOf(error)}`,
                )
                return false
              },
            ),
        async settle() {
          while ((await send('POST', '/v1/changes', batchOf([]))).status === 202);
        },
        delete: async () =>
          assert((await send('DELETE', `/v1/tenants/${name}`)).status === 200, `${name} is deleted`),
      }
    }

    const ps = (): Promise<{ stdout: string }> =>
      promisify(execFile)('ps', ['-o', 'rss=', '-p', `${child.pid}`])
    await work({ tenant, residentBytes: async () => 1024 * Number((await ps()).stdout) })
  } finally {
    child.kill()
    await closed
    rmSync(data.root, { recursive: true, force: true })
  }
}
