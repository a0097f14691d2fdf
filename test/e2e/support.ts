import { cpSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { join } from 'node:path'

import { connect } from '@nats-io/transport-node'
import { vi } from 'vitest'
import { connectAs } from '../../node/nats/connections.ts'
import { Miniflare } from '../../ops/site/miniflare.ts'
import { COMPATIBILITY_DATE } from '../../ops/workerd/edge-worker.ts'
import { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { type TestStack, temporaryFolder } from '../harness/stack.ts'

export const MODES = ['hybrid', 'vector', 'keyword']

export const upsert = (id: string, text: string, fields = {}) => ({ op: 'upsert', id, text, ...fields })
export const remove = (id: string, version?: number) => ({ op: 'delete', id, version })
export const statuses = ({ results }) => results.map(({ status }) => status)

export const eventually = <Value>(check: () => Promise<Value> | Value) =>
  vi.waitFor(check, { timeout: 60_000, interval: 100 })

/** Publishes as a pipeline would, at the address that the stack prints. */
export async function publish(stack: TestStack, subject: string, ...bodies: unknown[]) {
  const connection = await connect({ servers: stack.addresses.nats })
  try {
    for (const body of bodies)
      await (await JetStreamHandle.over(connection)).client.publish(
        subject,
        typeof body === 'string' ? body : JSON.stringify(body),
      )
  } finally {
    await connection.close()
  }
}

export async function asNatsUser<Value>(
  stack: TestStack,
  user: string,
  work: (jetstream: JetStreamHandle) => Promise<Value>,
) {
  const connection = await connectAs(stack.natsAccess, user)
  try {
    return await work(await JetStreamHandle.over(connection))
  } finally {
    await connection.close()
  }
}

/** Every message that the user's account stores, as text. */
export function storedText(stack: TestStack, user: string) {
  return asNatsUser(stack, user, async (jetstream) => {
    let text = ''
    for await (const stream of jetstream.manager.streams.names()) {
      for (const message of await jetstream.all(stream, '>'))
        text += `${message.subject} ${message.string()}\n`
    }
    return text
  })
}

const DUMPER = `
  import { DurableObject } from 'cloudflare:workers'
  export class ShardObject extends DurableObject {
    alarm() {}
    dump(statement) {
      const { sql } = this.ctx.storage
      if (statement) sql.exec(statement)
      const tables = sql.exec("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '%cf%'").toArray()
      const cells = tables.flatMap(({ name }) => [...sql.exec('SELECT * FROM ' + name).raw()].flat())
      return cells.map((cell) => (cell instanceof ArrayBuffer ? new TextDecoder().decode(cell) : cell)).join(' ')
    }
  }
  export default {
    async fetch(request, { SHARDS }) {
      const { ids, statement } = await request.json()
      const dumps = ids.map((id) => SHARDS.get(SHARDS.idFromString(id)).dump(statement))
      return new Response((await Promise.all(dumps)).join(' '))
    },
  }`

/** Every row of every shard of a stopped edge, as text. It reads a copy, through workerd's own SQLite. */
export async function edgeRows(storageDir: string) {
  const copy = temporaryFolder()
  cpSync(storageDir, copy, { recursive: true })
  return inEveryShard(copy).finally(() => rmSync(copy, { recursive: true }))
}

/** Runs `statement` in each shard of a stopped edge, and returns their rows. */
export async function inEveryShard(storageDir: string, statement?: string) {
  const durableObjects = { SHARDS: { className: 'ShardObject', useSQLite: true } }
  const options = {
    name: 'nearside-edge',
    cf: false,
    compatibilityDate: COMPATIBILITY_DATE,
    modules: true,
    script: DUMPER,
  }
  const miniflare = new Miniflare({ ...options, durableObjects, durableObjectsPersist: storageDir })
  try {
    const ids = readdirSync(join(storageDir, 'nearside-edge-ShardObject')).flatMap(
      (file) => file.match(/^([0-9a-f]{64})\.sqlite$/)?.[1] ?? [],
    )
    const body = JSON.stringify({ ids, statement })
    const response = await miniflare.dispatchFetch('http://dump/', { method: 'POST', body })
    if (!response.ok) throw new Error(await response.text())
    return await response.text()
  } finally {
    await miniflare.dispose()
  }
}

export function filesHolding(folder: string, text: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => readFileSync(path).includes(text))
}
