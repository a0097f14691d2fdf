// One node of three loses the end of its heads. NATS carries on after the gap, and never fills it.
import { readFileSync, writeFileSync } from 'node:fs'
import { expect, onTestFinished, test } from 'vitest'
import { STREAMS } from '../../ingest/stores/streams.ts'
import { Table } from '../../ingest/stores/table.ts'
import { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { changesSubject } from '../../shared/wire/subjects.ts'
import { cutAt, lastBlock } from '../e2e/disk-damage.ts'
import { upsert } from '../e2e/support.ts'
import { eventually, natsNodes, startFleet } from '../harness/fleet.ts'
import { call } from '../harness/stack.ts'

test("a gap in one node's heads is not read while it follows, and is mended when it leads", async () => {
  const fleet = await startFleet({
    nats: { nodes: await natsNodes(3) },
    ingest: { port: 0, threads: 1 },
    regions: { eu: {}, apac: {} },
  })
  onTestFinished(() => fleet.close())
  const ingest = await fleet.tier('ingest', ['ingest']).start()
  const connection = await fleet.connect('ingest')
  onTestFinished(() => connection.close())
  const jetstream = await JetStreamHandle.over(connection)
  const token = await fleet.token('acme')
  const ask = (path: string, body?: object) =>
    eventually(`ingest accepts ${path}`, async () => {
      const reply = await call(`${ingest.about.url}${path}`, token, body)
      return reply.status === 200 && reply.body
    })
  const write = (...changes: object[]) => ask('/v1/changes', { changes })
  const untilCurrent = () =>
    eventually('every node is current', async () => {
      const { cluster } = await jetstream.manager.streams.info(STREAMS.heads)
      return cluster.replicas.every(({ current, lag }) => current && !lag) && cluster.leader
    })
  async function storedIds() {
    const ids = []
    for await (const { value } of new Table(jetstream, STREAMS.heads).scan('nearside.head.acme.*'))
      ids.push(value.id)
    return ids.sort()
  }

  await write(upsert('narrowed', 'Plans.', { regions: ['apac', 'eu'] }))
  const widest = await jetstream.last(STREAMS.heads, 'nearside.head.acme.*')
  await write(upsert('confined', 'Wages.', { regions: ['eu'] }))
  await write(upsert('narrowed', 'Plans.', { regions: ['eu'] }))
  const leader = await untilCurrent()
  const node = fleet.brokers.find(({ name }) => name !== leader)
  await node.stop('SIGTERM')
  const block = lastBlock(fleet.data.path('jetstream', node.name), STREAMS.heads)
  writeFileSync(block, cutAt('"confined"')(readFileSync(block)))
  await node.start()
  await write(upsert('later', 'News.'))
  await untilCurrent()
  // NATS would place one scan in three on that node.
  for (let scan = 0; scan < 12; scan += 1)
    expect(await eventually('a scan ends', storedIds)).toEqual(['confined', 'later', 'narrowed'])

  await ingest.stop('SIGTERM')
  await eventually('the damaged node leads', async () => {
    if ((await untilCurrent()) === node.name) return true
    const request = JSON.stringify({ placement: { preferred: node.name } })
    await connection.request(`$JS.API.STREAM.LEADER.STEPDOWN.${STREAMS.heads}`, request)
  })
  expect(await eventually('a scan ends', storedIds)).toEqual(['later'])
  // Some cuts also bring back the head that a lost one had replaced.
  await jetstream.client.publish(widest.subject, widest.data)

  // These name no regions, so they keep those of the heads that were lost.
  const publisher = await fleet.connect('publisher')
  onTestFinished(() => publisher.close())
  for (const id of ['confined', 'narrowed'])
    await (await JetStreamHandle.over(publisher)).client.publish(
      changesSubject('acme'),
      JSON.stringify(upsert(id, 'Edited.')),
    )
  await ingest.start()
  await write()
  for (const id of ['confined', 'narrowed'])
    expect(await ask(`/v1/documents/${id}`)).toMatchObject({ text: 'Edited.', regions: ['eu'] })
  expect(JSON.parse(await ask('/v1/verify', { tenant: 'acme' })).findings).toEqual([])
})
