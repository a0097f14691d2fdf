// Stored files are cut or have a bit flipped while their process is down. What is lost must be healed or reported.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { STREAMS } from '../../../ingest/stores/streams.ts'
import { regionStreams } from '../../../shared/wire/subjects.ts'
import { eventually } from '../fleet.ts'
import { alone, crash, type Scene } from './scene.ts'
import type { Traffic } from './traffic.ts'
import { pick, REGIONS, TENANTS } from './workload.ts'

// Where the newest messages are, which are the ones that no snapshot has and nothing has replaced.
const TAIL_BYTES = 16 * 1024
const HEAL_WAIT_MS = 180_000

/** `share`, from 0 to 1, says where. */
const EDITS = {
  cut: (bytes: Buffer, share: number) => bytes.subarray(0, placeIn(bytes, share)),
  flip(bytes: Buffer, share: number) {
    bytes[placeIn(bytes, share)] ^= 1
    return bytes
  },
}

function placeIn({ length }: Buffer, share: number) {
  return length - 1 - Math.floor(share * Math.min(length, TAIL_BYTES))
}

function filesIn(folder: string, wanted: (path: string) => boolean) {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter(wanted)
    .sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))
    .map((path) => join(folder, path))
    .filter((path) => statSync(path).size > 0)
}

/** Waits until ingest has healed what it can by itself. Then writes the texts that it reports lost again, as an operator would. */
export async function untilSound(traffic: Traffic, tenant: string) {
  let findings = []
  const sound = async () => {
    findings = (await traffic.callIngest(tenant, '/v1/verify', { tenant })).findings
    for (const { id } of findings.filter(({ kind }) => kind === 'text')) {
      traffic.noteLoss(tenant, id)
      await traffic.post(
        tenant,
        [traffic.model.floor(tenant).get(id)].filter((step) => step?.state),
      )
    }
    return findings.length === 0
  }
  await eventually(`${tenant} is sound`, sound, HEAL_WAIT_MS).catch(() =>
    traffic.violations.push(`unhealed: ${JSON.stringify(findings)}`),
  )
}

/** One at a time, since two copies of one thing that are damaged together cannot be healed. */
function damage(streams: string[], how: keyof typeof EDITS) {
  return ({ rig, traffic, random }: Scene) =>
    alone(EDITS, async () => {
      const [stream, share, signal] = [
        pick(random, streams),
        random(),
        pick(random, ['SIGKILL', 'SIGTERM'] as const),
      ]
      const broker = pick(random, rig.fleet.brokers)
      const edit = () => {
        const isBlock = (path: string) => path.includes(join(stream, 'msgs')) && path.endsWith('.blk')
        const path = filesIn(rig.fleet.data.path('jetstream', broker.name), isBlock).at(-1)
        if (path === undefined) return
        writeFileSync(path, EDITS[how](readFileSync(path), share))
        traffic.damaged.push(`${how} ${stream} on ${broker.name} after ${signal}`)
      }
      await crash(broker, 0, edit, signal)
      for (const tenant of TENANTS) await untilSound(traffic, tenant)
    })
}

const CORE = [STREAMS.heads, STREAMS.bodies, STREAMS.tenants]
const REGIONAL = REGIONS.flatMap((region) => {
  const { log, snapshots, tenants } = regionStreams(region)
  return [log, log, snapshots, tenants]
})

export const DAMAGE_FAULTS = {
  "cut a file of the core's": damage(CORE, 'cut'),
  "flip a bit in a file of the core's": damage(CORE, 'flip'),
  "cut a file of a region's": damage(REGIONAL, 'cut'),
  "flip a bit in a file of a region's": damage(REGIONAL, 'flip'),

  "cut an edge's files"({ rig, traffic, random }: Scene) {
    const { service, region } = pick(random, rig.edges)
    return crash(service, 300, () => {
      const files = filesIn(rig.fleet.data.path('replicas', region), (path) => /\.sqlite(-wal)?$/.test(path))
      for (const path of files.filter(() => random() < 0.3)) {
        const bytes = readFileSync(path)
        writeFileSync(path, bytes.subarray(0, random() * bytes.length))
      }
      traffic.damaged.push(`cut the ${region} edge's files`)
    })
  },
}
