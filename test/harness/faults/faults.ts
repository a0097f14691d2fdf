// What is done to the fleet.
import { rmSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { STREAMS } from '../../../ingest/stores/streams.ts'
import { eventually } from '../fleet.ts'
import { DAMAGE_FAULTS } from './damage-faults.ts'
import { exportUnderWrites } from './export-fault.ts'
import { ROLLOUT_FAULTS } from './rollout-faults.ts'
import { alone, crash, type Scene } from './scene.ts'
import { pick } from './workload.ts'

// Longer than a rival waits before it takes a silent process's lease.
const FREEZE_MS = 6500
const REDELIVERED = 20

function cut({ link }, random: () => number) {
  const [how, forMs] = [pick(random, ['reset', 'silent', 'deaf']), 500 + random() * 3000]
  return alone(link, async () => {
    link.cut(how)
    await sleep(forMs)
    link.heal()
  })
}

export const FAULTS = {
  'kill ingest': ({ rig, random }: Scene) => crash(pick(random, rig.ingests).service, random() * 500),

  'kill workerd'({ rig, random }: Scene) {
    const edge = pick(random, rig.edges)
    return alone(edge.service, async () => {
      const { pid } = pick(random, await edge.processes())
      process.kill(pid, 'SIGKILL')
      await eventually('its death is noticed', async () =>
        (await edge.processes()).every((each) => each.pid !== pid),
      )
      await edge.untilWarm()
    })
  },

  /** The node that takes the writes: on a cluster, the leader of the intake or of the heads. */
  async 'kill the NATS leader'({ rig, random }: Scene) {
    const stream = pick(random, [STREAMS.intake, STREAMS.heads])
    const downMs = (rig.fleet.brokers.length > 1 ? 8000 : 200) * (0.5 + random())
    const leader = await eventually(
      'there is a leader',
      async () => (await rig.core.streams.info(stream)).cluster.leader,
    )
    await crash(
      rig.fleet.brokers.find(({ name }) => name === leader),
      downMs,
    )
  },

  "cut an edge's link": ({ rig, random }: Scene) => cut(pick(random, rig.edges), random),

  "cut ingest's link": ({ rig, random }: Scene) => cut(pick(random, rig.ingests), random),

  async 'redeliver old changes'({ traffic, random }: Scene) {
    const versioned = traffic.acknowledged.filter(({ change }) => change.version !== undefined)
    for (let count = 0; count < REDELIVERED && versioned.length > 0; count += 1) {
      const step = pick(random, versioned)
      await (count % 2 === 0 ? traffic.publish(step) : traffic.post(step.tenant, [step]))
      traffic.counts.redelivered += 1
    }
  },

  'kill every NATS node': ({ rig, random }: Scene) =>
    Promise.all(rig.fleet.brokers.map((broker) => crash(broker, random() * 1500))),

  'kill both ingest processes': ({ rig }: Scene) =>
    Promise.all(rig.ingests.map(({ service }) => crash(service, 0))),

  /** It wakes up believing that it still holds its tenants. */
  'freeze ingest'({ rig, random }: Scene) {
    const { service } = pick(random, rig.ingests)
    return alone(service, async () => {
      service.signal('SIGSTOP')
      await sleep(FREEZE_MS)
      service.signal('SIGCONT')
    })
  },

  'kill an edge and erase its disk'({ rig, random }: Scene) {
    const { service, region } = pick(random, rig.edges)
    return crash(service, 300, () => rmSync(rig.fleet.data.path('replicas', region), { recursive: true }))
  },

  'export under writes': exportUnderWrites,

  ...ROLLOUT_FAULTS,
  ...DAMAGE_FAULTS,
}

export type FaultName = keyof typeof FAULTS
