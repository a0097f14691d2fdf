import { jetstream } from '@nats-io/jetstream'
import { type NatsConnection, nanos } from '@nats-io/nats-core'
import { connect } from '@nats-io/transport-node'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { OBJECT_STREAM } from '../../ingest/stores/intake-stream.ts'
import { Leases } from '../../ingest/stores/leases.ts'
import { MessageIds } from '../../ingest/stores/message-ids.ts'
import { STREAMS } from '../../ingest/stores/streams.ts'
import { connectAs } from '../../node/nats/connections.ts'
import { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { changesSubject } from '../../shared/wire/subjects.ts'
import { startTestStack, type TestStack } from '../harness/stack.ts'
import { eventually, remove, statuses, upsert } from './support.ts'

const INTAKE_BYTES = 2 ** 21
// A write that is not applied at once is answered 202, so that a backlog is quick to build.
const SETTINGS = { intakeBytesMax: INTAKE_BYTES, intakeMessagesPerTenantMax: 40, writeWaitMs: 1 }

let stack: TestStack
let core: JetStreamHandle
let pipeline: NatsConnection
beforeAll(async () => {
  stack = await startTestStack({ regions: ['eu'], ingest: SETTINGS })
  core = await JetStreamHandle.over(await connectAs(stack.natsAccess, 'ingest'))
  pipeline = await connect({ servers: stack.addresses.nats })
})
afterAll(async () => {
  await Promise.all([core?.connection.close(), pipeline?.close()])
  await stack?.close()
})

const publish = (tenant: string, change: unknown, msgID?: string) =>
  jetstream(pipeline).publish(
    changesSubject(tenant),
    typeof change === 'string' ? change : JSON.stringify(change),
    { msgID },
  )

async function textsOf(name: string) {
  const tenant = await stack.tenant(name)
  await tenant.write()
  return (await tenant.search({ query: 'note' })).body.candidates.map(({ text }) => text).sort()
}

/** Holds the tenant as a stuck process would, so that its writes wait. */
const stall = (tenant: string) => new Leases(core).claim(`write.${tenant}`)
const stateOf = async (stream: string) => (await core.manager.streams.info(stream)).state
const drained = () => eventually(async () => expect((await stateOf(STREAMS.intake)).messages).toBe(0))

describe('Nats-Msg-Id', () => {
  it("drops a tenant's own repeat, also after a restart, and no other tenant's change", async () => {
    // As the first release left the stream.
    await stack.ingest.stop()
    const subjects = ['nearside.changes.*', 'nearside.requests.*']
    await core.manager.streams.update(STREAMS.intake, {
      subjects,
      sources: [],
      duplicate_window: nanos(120_000),
    })
    await stack.ingest.restart()

    await Promise.all(
      ['oak', 'elm'].map((tenant) => publish(tenant, upsert('a', `A note of ${tenant}.`), '1')),
    )
    await publish('oak', upsert('a', 'A later note.'), '2')
    await publish('oak', upsert('a', 'A note of oak.'), '1')
    await drained()
    await stack.ingest.restart()
    await publish('oak', remove('a'), '2')
    expect([await textsOf('oak'), await textsOf('elm')]).toEqual([['A later note.'], ['A note of elm.']])
  })

  it('may be used again after two minutes, and does not make a redelivery a repeat', async () => {
    const ids = new MessageIds(core)
    const repeats = []
    for (const [seq, atMs] of [
      [1, 0],
      [1, 0],
      [2, 120_000],
      [3, 120_001],
      [4, 120_002],
    ])
      repeats.push(
        await ids.isRepeat('ash', { seq, time: new Date(atMs), header: new Map([['Nats-Msg-Id', 'x']]) }),
      )
    expect(repeats).toEqual([false, false, true, false, true])
  })
})

describe('a tenant that floods the intake', () => {
  async function expectOthersUnharmed(flooder: string) {
    const quiet = await stack.tenant(`beside-${flooder}`)
    expect(statuses(await quiet.write(upsert('a', `A note.${' '.repeat(20_000)}`)))).not.toContain('rejected')
    expect(await quiet.find('note')).toEqual(['a'])
    expect((await quiet.admin('DELETE')).status).toBeLessThan(300)
    expect(await quiet.find('note')).toEqual([])
  }

  async function expectDeletable(flooder: string, lease) {
    const tenant = await stack.tenant(flooder)
    expect((await tenant.admin('DELETE')).status).toBe(202)
    const { last_seq: heads } = await stateOf(STREAMS.heads)
    lease.release()
    await drained()
    // None of its backlog was applied first, and none is left.
    expect((await stateOf(STREAMS.heads)).last_seq).toBe(heads)
    await eventually(async () => expect((await stateOf(OBJECT_STREAM)).messages).toBe(0))
    await eventually(async () =>
      expect((await tenant.write(upsert('a', 'A new note.'))).results).toBeDefined(),
    )
    expect(await textsOf(flooder)).toEqual(['A new note.'])
  }

  it.each([
    ['small', 60_000, 'its share'],
    ['large', 600_000, 'its share'],
    ['many', 10, 'intake is full'],
  ])('with %s requests is refused, holds up no other, and can be deleted', async (name, bytes, reason) => {
    const lease = await stall(name)
    const flooder = await stack.tenant(name)
    const send = () => flooder.send('PUT', '/v1/documents/a', { text: 'x'.repeat(bytes) })
    const replies = await Promise.all(Array.from({ length: 45 }, send))
    expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([202, 503]))
    const refusal = await eventually(async () => {
      const reply = await send()
      expect(reply.status).toBe(503)
      return reply
    })
    expect(refusal.body).toMatchObject({ code: 'overloaded', detail: expect.stringContaining(reason) })
    expect(refusal.headers.has('retry-after')).toBe(true)
    await expectOthersUnharmed(name)
    await expectDeletable(name, lease)
  })

  it('over NATS, to the last byte, holds up no write over HTTP, and can be deleted', async () => {
    const lease = await stall('bus')
    for (let bytes = INTAKE_BYTES / 4; bytes >= 1; bytes /= 2)
      while (await publish('bus', ' '.repeat(bytes)).catch(() => false));
    await expect(publish('bus', ' ')).rejects.toThrow('maximum bytes')
    await expectOthersUnharmed('bus')
    await expectDeletable('bus', lease)
  })

  it('loses nothing that was acknowledged when its limit is lowered', async () => {
    const lease = await stall('lowered')
    for (const id of ['a', 'b', 'c']) await publish('lowered', upsert(id, `Note ${id}.`))
    stack.options.ingest = { ...SETTINGS, intakeMessagesPerTenantMax: 2 }
    await stack.ingest.restart()
    lease.release()
    expect(await textsOf('lowered')).toEqual(['Note a.', 'Note b.', 'Note c.'])
  })
})
