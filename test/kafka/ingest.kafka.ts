// `npm run test:kafka`. It needs Java 17 and Maven.
import { setTimeout as sleep } from 'node:timers/promises'
import { Producer } from '@platformatic/kafka'
import fc from 'fast-check'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { NearsideClient } from '../../shared/client/index.ts'
import { eventually, freePort, natsNodes, startFleet } from '../harness/fleet.ts'
import { call } from '../harness/stack.ts'
import { startBroker, USER } from './broker.ts'

const EVENTS = Number(process.env.NEARSIDE_KAFKA_EVENTS ?? 900)
const KILLS = Number(process.env.NEARSIDE_KAFKA_KILLS ?? 3)

const kafka = await startBroker()
const regions = { eu: { edge: { port: await freePort(), adminPort: await freePort(), processes: 1 } } }
const fleet = await startFleet({ logLevel: 'info', nats: { nodes: await natsNodes(1) }, regions })
afterAll(() => Promise.all([fleet.close(), kafka.close()]))
let count = 0

async function startIngest(sources, { debezium = [], env = {} } = {}) {
  const tables = sources.map((source) => ({
    brokers: kafka.brokers,
    group: source.topics[0],
    sessionTimeoutMs: 3000,
    ...source,
  }))
  const ingest = { threads: 1, kafka: tables, debezium }
  const service = fleet.tier(`ingest-${++count}`, ['ingest', '--port', String(await freePort())], {
    tables: { ingest },
    env,
  })
  onTestFinished(() => service.stop())
  return service.start()
}

async function stored(ingest, tenant) {
  const client = new NearsideClient({ ingestUrl: ingest.about.url, token: await fleet.token(tenant) })
  const documents = {}
  for await (const { id, metadata } of client.listDocuments()) documents[id] = metadata.n ?? null
  return documents
}

const holds = (ingest, tenant, wanted) =>
  expect.poll(() => stored(ingest, tenant), { timeout: 100_000, interval: 300 }).toEqual(wanted)

const upsert = (id, n) => ({ op: 'upsert', id, text: `Kettle number ${n % 20}.`, metadata: { n } })

test('applies changes and tombstones, lists bad records, and skips aborted transactions', async () => {
  await kafka.createTopic('changes')
  const to = (key, value, tenant = 'a') => kafka.message('changes', key, value, tenant ? { org: tenant } : {})
  await kafka.send([
    to('1', upsert('1', 1)),
    to('2', upsert('2', 2)),
    to('x', '{"op":'),
    to('y', upsert('y', 0), ''),
  ])
  for (const compression of ['gzip', 'snappy', 'lz4'])
    await kafka.send([to(compression, upsert(compression, 3), 'b.eu')], { compression })
  const producer = new Producer({ ...kafka.options, idempotent: true, transactionalId: 'orders' })
  for (const [id, end] of [
    ['lost-1', 'abort'],
    ['kept', 'commit'],
    ['lost-2', 'abort'],
  ]) {
    const transaction = await eventually('a transaction begins', () => producer.beginTransaction())
    await transaction.send({ messages: [to(id, upsert(id, 4))] })
    await transaction[end]()
  }
  await producer.close()
  await kafka.send([to('1', null), to('2', { op: 'patch', id: '2', metadata: { n: 5 } })])

  const ingest = await startIngest([{ topics: ['changes', 'later'], format: 'changes', tenantHeader: 'org' }])
  await holds(ingest, 'a', { 2: 5, kept: 4 })
  await holds(ingest, 'b.eu', { gzip: 3, snappy: 3, lz4: 3 })
  const { body } = await call(`${ingest.about.url}/v1/status`, await fleet.token('a'))
  expect(JSON.stringify(body)).toMatch(/changes, partition 0, offset 2: The body is not JSON/)
  expect(JSON.stringify(body)).toMatch(/offset 3: \\"header org\\"/)

  await kafka.createTopic('later')
  await kafka.send([kafka.message('later', '3', upsert('3', 6), { org: 'a' })])
  await holds(ingest, 'a', { 2: 5, kept: 4, 3: 6 })
})

test('applies Debezium events, and a tombstone that stands alone or is replayed', async () => {
  const topic = 'shop.public.notes'
  await kafka.createTopic(topic, 2)
  const row = (id, n) => ({ id, org: 'rows', body: 'A note.', n })
  const event = (op, id, lsn) =>
    kafka.message(
      topic,
      { id },
      { op, before: { id }, after: row(id, lsn), source: { schema: 'public', table: 'notes', lsn } },
    )
  const tombstone = (id) => kafka.message(topic, { id }, null)
  const reborn = [event('d', 1, 20), tombstone(1), event('c', 1, 30)]
  const unwrapped = [
    kafka.message(topic, { id: 2 }, row(2, 1)),
    tombstone(2),
    kafka.message(topic, { id: 3 }, row(3, 1)),
  ]
  await kafka.send([event('c', 1, 10), ...reborn, ...unwrapped, ...reborn, event('c', 4, 40)])
  const debezium = [{ table: 'public.notes', id: 'id', tenantColumn: 'org', text: 'body', metadata: ['n'] }]
  const ingest = await startIngest([{ topics: [topic], format: 'debezium' }], { debezium })
  await holds(ingest, 'rows', { 1: 30, 3: 1, 4: 40 })
})

test('reads on, and says so, when the topic has lost its beginning or its end', async () => {
  const sources = []
  for (const [topic, offset] of [
    ['expired', 1n],
    ['truncated', 50n],
  ]) {
    await kafka.createTopic(topic)
    await kafka.send([0, 1, 2, 3].map((n) => kafka.message(topic, topic + n, upsert(topic + n, n))))
    await kafka.admin.deleteRecords({ topics: [{ name: topic, partitions: [{ partition: 0, offset: 3n }] }] })
    const topics = [{ name: topic, partitionOffsets: [{ partition: 0, offset }] }]
    await eventually('the offset is set', () =>
      kafka.admin.alterConsumerGroupOffsets({ groupId: topic, topics }).then(() => true),
    )
    sources.push({ topics: [topic], format: 'changes', tenant: 'gaps' })
  }
  const ingest = await startIngest(sources)
  await holds(ingest, 'gaps', { expired3: 3, truncated3: 3 })
  expect(ingest.log.join('\n')).toMatch(/"expired".*"1 to 2".*removed records/)
  expect(ingest.log.join('\n')).toMatch(/"truncated".*past the end/)
})

test('signs in over TLS, and says why it cannot', async () => {
  const sourceOf = (topic, mechanism, more = {}) => ({
    ...{ topics: [topic], format: 'changes', tenant: 'secure', brokers: kafka.secureBrokers },
    ...{ tls: { caFile: kafka.caFile }, sasl: { mechanism, username: USER.username }, ...more },
  })
  const sources = [
    sourceOf('plain', 'PLAIN'),
    sourceOf('scram', 'SCRAM-SHA-512'),
    sourceOf('untrusted', 'PLAIN', { tls: true }),
    sourceOf('stranger', 'PLAIN', { sasl: { mechanism: 'PLAIN', username: 'stranger' } }),
  ]
  for (const {
    topics: [topic],
  } of sources) {
    await kafka.createTopic(topic)
    await kafka.send([kafka.message(topic, topic, upsert(topic, 1))])
  }
  const ingest = await startIngest(sources, { env: { NEARSIDE_KAFKA_PASSWORD: USER.password } })
  for (const cause of [/self.signed certificate/, /authentication failed/])
    await expect.poll(() => ingest.log.join('\n'), { timeout: 60_000 }).toMatch(cause)
  await holds(ingest, 'secure', { plain: 1, scram: 1 })
  expect(ingest.log.join('\n')).not.toContain(USER.password)
})

test('the edge ends equal to the topic, although ingest and the broker are killed', {
  timeout: 900_000,
}, async () => {
  await kafka.createTopic('faults', 4)
  const source = { topics: ['faults'], format: 'changes', tenant: 'faults' }
  const ingests = [await startIngest([source]), await startIngest([source])]
  const edge = await fleet.tier('edge', ['edge']).start()
  const ids = Array.from({ length: EVENTS / 10 }, (_, at) => `d${at}`)
  const steps = fc.sample(fc.tuple(fc.nat(ids.length - 1), fc.nat(4)), { seed: 1, numRuns: EVENTS })
  const wanted = {}
  const messages = steps.map(([at, kind], n) => {
    if (kind === 0) delete wanted[ids[at]]
    else wanted[ids[at]] = n
    return kafka.message('faults', ids[at], kind === 0 ? null : upsert(ids[at], n))
  })
  for (let kill = 0; kill < KILLS; kill++) {
    await kafka.send(messages.splice(0, Math.ceil(EVENTS / KILLS)))
    await sleep(300 + 150 * (kill % 4))
    await ingests[kill % 2].stop()
    if (kill === 1) await kafka.stop().then(kafka.start)
    await ingests[kill % 2].start()
  }
  await holds(ingests[0], 'faults', wanted)

  const token = await fleet.token('faults')
  const client = new NearsideClient({
    ingestUrl: ingests[0].about.url,
    edgeUrl: edge.about.url,
    token,
    retries: 20,
  })
  const { writeToken } = await client.write([])
  const atEdge = {}
  for (const id of ids) {
    const found = await client
      .fetchDocument(id, { writeToken })
      .catch((error) => (error.code === 'not_found' ? null : Promise.reject(error)))
    if (found) atEdge[id] = [found.metadata.n, found.text]
  }
  expect(atEdge).toEqual(
    Object.fromEntries(Object.entries(wanted).map(([id, n]) => [id, [n, upsert(id, n).text]])),
  )
})
