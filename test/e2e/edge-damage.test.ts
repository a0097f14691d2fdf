// Real files are cut or overwritten, under real NATS and workerd.
import { readdirSync, statSync, truncateSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, it } from 'vitest'
import { regionStreams } from '../../shared/replication/subjects.ts'
import { startTestStack } from '../support/stack.ts'
import { eventually, remove, upsert } from './support.ts'

const stack = await startTestStack({ regions: ['eu'], logLevel: 'silent' })
afterAll(() => stack.close())

const storage = stack.data.path('edges', 'eu')
const note = (number) => upsert(`n${number}`, `Note ${number}.`)

function filesIn(folder, pattern) {
  return readdirSync(folder, { recursive: true })
    .filter((name) => pattern.test(name.replaceAll('\\', '/')))
    .map((name) => join(folder, name))
}

function cut(path, share) {
  truncateSync(path, Math.floor(statSync(path).size * share))
}

async function served(tenant) {
  const { body } = await tenant.search({ query: 'note', mode: 'keyword', writeToken: undefined })
  const ids = body.candidates?.map(({ documentId }) => documentId).sort()
  return { ids: ids ?? body.code, marks: body.metrics?.degraded.map(({ reason }) => reason) }
}

it("keeps its copy, marked, when the end of the region's log is lost", async () => {
  const acme = await stack.tenant('cut-log')
  for (const change of [note(1), note(2), note(3), note(4), remove('n1')]) await acme.write(change)
  await acme.find('note')
  await stack.ingest.stop()
  await stack.nats.stop()
  const [block] = filesIn(stack.data.path('nats'), RegExp(`${regionStreams('eu').log}/msgs/.*blk$`))
  cut(block, 0.75)
  await stack.nats.restart()
  for (const _ of ['a new process', 'another, which has only its disk to remember by']) {
    await stack.restartEdge('eu')
    expect(await served(acme)).toEqual({ ids: ['n2', 'n3', 'n4'], marks: ['stale'] })
  }
  await stack.ingest.restart()
  await acme.admin('PUT', { shards: 2 })
  await eventually(async () => expect(await served(acme)).toEqual({ ids: ['n2', 'n3', 'n4'], marks: [] }))
})

it('loads again what was in SQLite files that were cut while it was down', async () => {
  const acme = await stack.tenant('cut-files')
  await acme.write(note(1), note(2))
  await acme.write(remove('n1'))
  for (const share of [0.5, 0.01, 0]) {
    await acme.find('note')
    await stack.edges.eu.stop()
    for (const path of filesIn(storage, /\.sqlite$/)) cut(path, share)
    await stack.restartEdge('eu')
    expect(await served(acme)).toEqual({ ids: ['n2'], marks: [] })
  }
})
