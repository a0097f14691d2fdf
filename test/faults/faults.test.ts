import { afterAll, beforeAll, expect, test } from 'vitest'
import { STREAMS } from '../../ingest/stores/streams.ts'
import { audit } from '../harness/faults/audit.ts'
import { type Rig, startRig } from '../harness/faults/rig.ts'
import type { Traffic } from '../harness/faults/traffic.ts'
import { runTrial } from '../harness/faults/trial.ts'

let rig: Rig
let traffic: Traffic

beforeAll(async () => {
  rig = await startRig({ nodeCount: 1, edgeProcesses: 1 })
})
afterAll(() => rig?.close())

test('every edge ends equal to the model, and no search on the way is wrong', {
  timeout: 400_000,
}, async () => {
  const trial = await runTrial(rig, {
    seed: Number(process.env.NEARSIDE_SEED ?? 1),
    changeCount: 300,
    faults: [
      'kill ingest',
      'kill workerd',
      'kill the NATS leader',
      "cut an edge's link",
      "cut ingest's link",
      'redeliver old changes',
      'export under writes',
    ],
  })
  traffic = trial.traffic
  expect(trial.violations).toEqual([])
  expect(new Set(traffic.acknowledged).size).toBe(300)
  expect(traffic.counts.exports).toBe(1)
  expect(traffic.counts.searchesWithToken).toBeGreaterThan(0)
})

test('the audit fails when the broker really loses an acknowledged write', async () => {
  const old = [...traffic.model.floor('one-shard').values()].find(
    ({ state, change }) => state && change.version,
  )
  const step = {
    ...old,
    serial: 301,
    change: { ...old.change, version: 301, metadata: { ...old.change.metadata, serial: 301 } },
  }
  for (const { service } of rig.ingests) service.signal('SIGSTOP')
  const { seq } = await traffic.publish(step)
  await rig.core.streams.deleteMessage(STREAMS.intake, seq)
  for (const { service } of rig.ingests) service.signal('SIGCONT')

  const violations = await audit(traffic)
  expect(violations).toContain(
    `lost: ${old.id} is at change ${old.serial}, after 301 was acknowledged (one-shard, ${old.state.regions[0]})`,
  )
  expect(violations).toContainEqual(expect.stringMatching(/^lost: the core has/))
})
