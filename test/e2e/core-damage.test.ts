// NATS's files are cut or have a bit flipped. Cuts come first: after a crash, NATS drops all that follows a flip.
import { afterAll, expect, it } from 'vitest'
import { STREAMS } from '../../ingest/stores/streams.ts'
import { regionStreams } from '../../shared/wire/subjects.ts'
import { call, startTestStack } from '../harness/stack.ts'
import { cutAt, damageFiles, flipAt } from './disk-damage.ts'
import { asNatsUser, eventually, remove, statuses, storedText, upsert } from './support.ts'

const stack = await startTestStack({
  regions: ['eu', 'apac'],
  logLevel: 'silent',
  ingest: { upkeepEveryMs: 250, snapshotEveryMs: 500 },
})
afterAll(() => stack.close())

const CRASH = { signal: 'SIGKILL' } as const
const note = (id: string) => upsert(id, `Note ${id}.`)
const notesOf = async (tenant) => (await tenant.find('note', { mode: 'keyword', topK: 100 })).sort()
const metrics = async () => (await call(`${stack.addresses.ingest}/metrics`, null)).body

async function exported(tenant: string) {
  const { code, stdout, stderr } = await stack.cli('export', '--tenant', tenant)
  const lines = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))
  const ids = lines.flatMap(({ change }) => (change?.op === 'upsert' ? change.id : [])).sort()
  return { code, stderr, ids, settings: lines.find(({ type }) => type === 'tenant')?.settings }
}

it('removes a deleted text again when a cut brings it back', async () => {
  const acme = await stack.tenant('revived')
  await acme.write(note('kept'), upsert('erased', 'A private matter.'))
  await acme.write(remove('erased'))
  const texts = () =>
    asNatsUser(stack, 'ingest', async (jetstream) => (await jetstream.all(STREAMS.bodies, '>')).length)
  await eventually(async () => expect(await texts()).toBe(1))
  await stack.ingest.stop()
  // The file ends with the record of that removal.
  await damageFiles(
    stack,
    { [STREAMS.bodies]: (bytes) => bytes.subarray(0, -1) },
    { ...CRASH, ingestRuns: true },
  )
  expect(await texts()).toBe(2)

  await stack.ingest.restart()
  await eventually(async () => expect(await texts()).toBe(1))
  expect(await exported('revived')).toMatchObject({ code: 0, ids: ['kept'] })
})

it('removes the texts of a model and the logs of a generation that are no longer in use', async () => {
  await (await stack.tenant('strays')).write(note('kept'))
  await stack.ingest.stop()
  const strays = {
    ingest: 'nearside.body.strays.0123456789abcdef.content.id.0',
    'ingest-eu': 'nearside.log.eu.strays.0123456789abcdef.0',
  }
  for (const [user, subject] of Object.entries(strays))
    await asNatsUser(stack, user, (jetstream) => jetstream.client.publish(subject, 'Brought back.'))
  await stack.ingest.restart()
  for (const user of Object.keys(strays))
    await eventually(async () => expect(await storedText(stack, user)).not.toContain('Brought back.'))
  expect(await exported('strays')).toMatchObject({ code: 0, ids: ['kept'] })
})

it("builds a region's cut log again by itself, with the delete that it lost", async () => {
  const acme = await stack.tenant('cut-log')
  for (const change of [note('a'), note('b'), note('c')]) await acme.write(change)
  await acme.write(remove('a'))
  const { generation } = (await acme.admin('GET')).body
  await damageFiles(stack, { [regionStreams('eu').log]: cutAt('"op":"delete"') }, CRASH)

  await eventually(async () => expect((await acme.admin('GET')).body.generation).not.toBe(generation))
  expect(await notesOf(acme)).toEqual(['b', 'c'])
  expect(await metrics()).toContain('nearside_ingest_repairs_total{kind="log"}')
})

it('rebuilds cut heads, so that a backup is whole and a delete reaches the edge', async () => {
  const acme = await stack.tenant('cut-heads')
  const ids = Array.from({ length: 40 }, (_, at) => `n${10 + at}`)
  await acme.write(...ids.slice(0, 29).map(note))
  await acme.write(note('n39'))
  await acme.write(...ids.slice(30).map(note))
  await eventually(async () => expect((await acme.admin('GET')).body.waitingMessages).toBe(0))
  await damageFiles(stack, { [STREAMS.heads]: cutAt('"n39"') }, CRASH)

  expect(await exported('cut-heads')).toMatchObject({ code: 0, ids })
  expect(await metrics()).toContain('nearside_ingest_repairs_total{kind="heads"}')
  expect(statuses(await acme.write(remove('n49')))).toEqual(['applied'])
  expect(await notesOf(acme)).toEqual(ids.slice(0, -1))
})

it("restores a tenant's settings, with its regions, after a bit flips in them", async () => {
  const acme = await stack.tenant('flipped')
  await acme.admin('PUT', { regions: ['eu'] })
  await acme.write(note('a'))
  await damageFiles(stack, { [STREAMS.tenants]: flipAt('"flipped"') })

  expect(await exported('flipped')).toMatchObject({ code: 0, ids: ['a'], settings: { regions: ['eu'] } })
  await acme.write(note('b'))
  expect(await notesOf(acme)).toEqual(['a', 'b'])
  expect(await storedText(stack, 'ingest-apac')).not.toContain('nearside.log.apac.flipped')
})

it('reports a damaged text everywhere, exports the rest, and is sound once it is written again', async () => {
  const acme = await stack.tenant('lost-text')
  await acme.write(note('a'), note('b'))
  await acme.write(note('kettle'))
  await damageFiles(stack, { [STREAMS.bodies]: flipAt('Note kettle.') })

  const named = expect.stringContaining('document "kettle"')
  await eventually(async () => expect(await metrics()).toContain('nearside_ingest_damaged_tenants 1'))
  expect(await stack.cli('status')).toMatchObject({ code: 1, stdout: named })
  expect(await stack.cli('verify')).toMatchObject({ code: 1, stdout: named })
  expect(await exported('lost-text')).toMatchObject({ code: 1, stderr: named, ids: ['a', 'b'] })

  expect(statuses(await acme.write(upsert('kettle', 'Note kettle, again.')))).toEqual(['applied'])
  expect(await stack.cli('verify')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('all is sound'),
  })
  // The write could not tell how many chunks it replaced.
  await eventually(async () =>
    expect((await acme.admin('GET')).body.shards.map(({ chunks }) => chunks)).toEqual([3, 3]),
  )
})
