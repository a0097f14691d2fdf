import type { NatsConnection } from '@nats-io/nats-core'
import { assert } from '../../shared/base/errors.ts'
import { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { decodeEntry } from '../../shared/replication/log-entry.ts'
import { POSITIONS_PER_BATCH } from '../../shared/wire/position.ts'
import { regionStreams } from '../../shared/wire/subjects.ts'
import type { IngestSettings } from '../settings.ts'
import { Bodies } from './bodies.ts'
import { Checks } from './checks.ts'
import { Heads } from './heads.ts'
import { Intake } from './intake.ts'
import { IntakeShares } from './intake-shares.ts'
import { ensureIntakeStream } from './intake-stream.ts'
import { Leases } from './leases.ts'
import { Rejections } from './rejections.ts'
import { SOURCES_STREAM, Sources } from './sources.ts'
import { ensureStream, HEADS_STREAM, OTHER_CORE_STREAMS, streamsOfRegion, subjectCounts } from './streams.ts'
import { Tenants } from './tenants.ts'

// More sequences than a lost intake could have held beyond the last one applied.
const LOST_SEQUENCES_MARGIN = 100_000_000

/** Each region's streams are in an account of their own, so ingest has a connection to each. */
export interface CoreConnections {
  core: NatsConnection
  regions: Record<string, NatsConnection>
}

/** Everything that ingest stores, all of it in JetStream. */
export class Core {
  readonly jetstream: JetStreamHandle
  readonly heads: Heads
  readonly bodies: Bodies
  readonly tenants: Tenants
  readonly checks: Checks
  readonly leases: Leases
  readonly rejections: Rejections
  readonly sources: Sources
  readonly #regions: Map<string, JetStreamHandle>
  readonly #settings: IngestSettings
  readonly #shares: IntakeShares
  #established: { id: string; intake: Intake } | null = null

  private constructor(
    jetstream: JetStreamHandle,
    regions: Map<string, JetStreamHandle>,
    settings: IngestSettings,
  ) {
    this.jetstream = jetstream
    this.checks = new Checks(jetstream)
    this.heads = new Heads(jetstream, this.checks)
    this.bodies = new Bodies(jetstream)
    this.tenants = new Tenants(jetstream)
    this.leases = new Leases(jetstream)
    this.rejections = new Rejections(jetstream)
    this.sources = new Sources(jetstream)
    this.#shares = new IntakeShares(jetstream)
    this.#regions = regions
    this.#settings = settings
  }

  static async open(connections: CoreConnections, settings: IngestSettings): Promise<Core> {
    const regions = new Map<string, JetStreamHandle>()
    for (const region of settings.regions)
      regions.set(region, await JetStreamHandle.over(connections.regions[region]))
    const core = new Core(await JetStreamHandle.over(connections.core), regions, settings)
    await core.establish()
    return core
  }

  /** Changes when the store of documents is lost and made anew. */
  get id(): string {
    assert(this.#established !== null, 'the core is established')
    return this.#established.id
  }

  /** Of the NATS node that this process is connected to. A node takes a new one at each start. */
  get serverId(): string {
    return this.jetstream.connection.info?.server_id ?? ''
  }

  get intake(): Intake {
    assert(this.#established !== null, 'the core is established')
    return this.#established.intake
  }

  get regions(): string[] {
    return [...this.#regions.keys()]
  }

  region(region: string): JetStreamHandle {
    const jetstream = this.#regions.get(region)
    assert(jetstream !== undefined, `${region} is one of the fleet's regions`)
    return jetstream
  }

  /** Creates whichever streams are missing. The intake comes last: once it exists, writes are taken. */
  async establish(): Promise<void> {
    const replicas = this.#settings.streamReplicas
    const id = await ensureStream(this.jetstream, HEADS_STREAM, replicas)
    for (const stream of [...OTHER_CORE_STREAMS, SOURCES_STREAM])
      await ensureStream(this.jetstream, stream, replicas)
    for (const [region, jetstream] of this.#regions) {
      for (const stream of streamsOfRegion(region)) await ensureStream(jetstream, stream, replicas)
    }
    this.#established = { id, intake: await Intake.open(this.jetstream, this.#settings, this.#shares) }
    await ensureIntakeStream(this.jetstream, this.#settings, () => this.#unusedSequence())
  }

  /** An intake that began again at 1 would make every new change look older than the stored ones. */
  async #unusedSequence(): Promise<number> {
    let highest = (await this.tenants.list()).reduce((most, { since }) => Math.max(most, since), 0)
    for (const [region, jetstream] of this.#regions) {
      const { log } = regionStreams(region)
      for (const subject of (await subjectCounts(jetstream, log, '>')).keys()) {
        const tail = await jetstream.last(log, subject)
        if (tail !== null) highest = Math.max(highest, (await decodeEntry(tail.data)).watermark)
      }
    }
    return highest === 0 ? 0 : Math.ceil(highest / POSITIONS_PER_BATCH) + LOST_SEQUENCES_MARGIN
  }
}
