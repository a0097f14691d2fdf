import {
  JetStreamApiCodes,
  JetStreamApiError,
  StorageType,
  type StreamConfig,
  type StreamInfo,
} from '@nats-io/jetstream'
import { nanos } from '@nats-io/nats-core'
import { randomHex } from '../../shared/base/bytes.ts'
import { requireReadable } from '../../shared/base/format-version.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { edgeReportSubject, edgeReportsStream } from '../../shared/wire/edge-report.ts'
import { regionStreams } from '../../shared/wire/subjects.ts'

/** Covers the streams' names and subjects, and the JSON records in the core. */
const LAYOUT_FORMAT = 1
const REJECTIONS_KEPT_MS = 7 * 24 * 3600 * 1000
// An edge that is silent for longer no longer keeps an old generation alive, and must leave it when it is back.
const EDGE_REPORTS_KEPT_MS = 24 * 3600 * 1000

export const STREAMS = {
  intake: 'NEARSIDE_INTAKE',
  heads: 'NEARSIDE_HEADS',
  bodies: 'NEARSIDE_BODIES',
  tenants: 'NEARSIDE_TENANTS',
  leases: 'NEARSIDE_LEASES',
  rejected: 'NEARSIDE_REJECTED',
  checks: 'NEARSIDE_CHECKS',
} as const

/** The intake repeats each stored message's subject here, without its body. */
export const WAKE_PREFIX = 'nearside-wake'

export type StreamDefinition = Partial<StreamConfig> & { name: string }

function latestOnly(name: string, subject: string): StreamDefinition {
  return { name, subjects: [subject], max_msgs_per_subject: 1 }
}

export const HEADS_STREAM = latestOnly(STREAMS.heads, 'nearside.head.*.*')

export const OTHER_CORE_STREAMS: StreamDefinition[] = [
  latestOnly(STREAMS.bodies, 'nearside.body.>'),
  latestOnly(STREAMS.tenants, 'nearside.settings.*'),
  {
    name: STREAMS.checks,
    subjects: ['nearside.check.*', 'nearside.settings-copy.*'],
    max_msgs_per_subject: 1,
  },
  latestOnly(STREAMS.leases, 'nearside.lease.>'),
  {
    name: STREAMS.rejected,
    subjects: ['nearside.rejected.*'],
    max_msgs_per_subject: 1000,
    max_bytes: 128 * 1024 * 1024,
    max_age: nanos(REJECTIONS_KEPT_MS),
  },
]

export function streamsOfRegion(region: string): StreamDefinition[] {
  const names = regionStreams(region)
  return [
    latestOnly(names.tenants, `nearside.tenant.${region}.*`),
    { name: names.log, subjects: [`nearside.log.${region}.>`] },
    { name: names.snapshots, subjects: [`nearside.manifest.${region}.>`, `nearside.snapshot.${region}.>`] },
    {
      ...latestOnly(edgeReportsStream(region), edgeReportSubject(region, '*')),
      max_bytes: 64 * 1024 * 1024,
      max_age: nanos(EDGE_REPORTS_KEPT_MS),
    },
  ]
}

export function hasApiCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof JetStreamApiError && codes.includes(error.code)
}

export function isStreamMissing(error: unknown): boolean {
  return hasApiCode(error, JetStreamApiCodes.StreamNotFound)
}

export function findStream(jetstream: JetStreamHandle, name: string): Promise<StreamInfo | null> {
  return jetstream.manager.streams
    .info(name)
    .catch((error) => (isStreamMissing(error) ? null : Promise.reject(error)))
}

/** Creates the stream or brings its limits up to date, and returns the random id that it was born with. */
export async function ensureStream(
  jetstream: JetStreamHandle,
  definition: StreamDefinition,
  replicas: number,
): Promise<string> {
  const { first_seq: _atBirthOnly, ...limits } = { ...definition, num_replicas: replicas }
  const existing = await findStream(jetstream, definition.name)
  if (existing === null) {
    const metadata = { nearside_id: randomHex(8), nearside_format: String(LAYOUT_FORMAT) }
    try {
      await jetstream.manager.streams.add({ ...definition, ...limits, storage: StorageType.File, metadata })
      return metadata.nearside_id
    } catch (error) {
      // Another process may have got there first.
      if ((await findStream(jetstream, definition.name)) === null) throw error
      return ensureStream(jetstream, definition, replicas)
    }
  }
  const { config } = existing
  requireReadable(`stream ${config.name}`, Number(config.metadata?.nearside_format ?? 1), LAYOUT_FORMAT)
  const outdated = Object.entries(limits).some(
    ([key, value]) => typeof value === 'number' && (config[key as keyof StreamConfig] ?? 0) !== value,
  )
  if (outdated) await jetstream.manager.streams.update(config.name, limits)
  return config.metadata?.nearside_id ?? '0'
}

/** Throws if another process has taken over the work that it guards. */
export type Fence = () => Promise<void>

/**
 * Purges only what was stored before `fence` passed. A process may freeze before any request, and
 * a plain purge would then destroy what its successor has written since.
 */
export async function purgeFenced(
  jetstream: JetStreamHandle,
  stream: string,
  filters: readonly string[],
  fence: Fence,
): Promise<void> {
  if (filters.length === 0) return
  const { state } = await jetstream.manager.streams.info(stream)
  if (state.messages === 0) return
  await fence()
  for (const filter of filters)
    await jetstream.manager.streams.purge(stream, { filter, seq: state.last_seq + 1 })
}

/** How many messages each subject under `filter` holds. */
export async function subjectCounts(
  jetstream: JetStreamHandle,
  stream: string,
  filter: string,
): Promise<Map<string, number>> {
  const { state } = await jetstream.manager.streams.info(stream, { subjects_filter: filter })
  return new Map(Object.entries(state.subjects ?? {}))
}
