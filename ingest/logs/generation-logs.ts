import type { DocumentFields, HeadFields } from '../../shared/replication/log-entry.ts'
import { shardOf } from '../../shared/replication/partition.ts'
import type { Generation } from '../../shared/wire/descriptor.ts'
import type { Position } from '../../shared/wire/position.ts'
import type { ShardAddress } from '../../shared/wire/subjects.ts'
import type { Body } from '../stores/body-codec.ts'
import type { Core } from '../stores/core.ts'
import { type AllowedRegions, allowsRegion, type Head, type HeadDocument } from '../stores/heads.ts'
import { type ShardChange, ShardLog } from './shard-log.ts'
import { EMPTY, fieldBytesOf, fits, grown, type ShardLimits, type ShardSize } from './shard-size.ts'

/** A committed head, and what it takes to tell the regions. */
export interface Publication {
  head: Head
  body: Body | null
  /** Where the version before was sent, and the room that it took. */
  replaces: ({ regions: AllowedRegions } & ShardSize) | null
}

export function shardAddresses(core: Core, tenant: string, generation: Generation): ShardAddress[] {
  return generation.regions
    .filter((region) => core.regions.includes(region))
    .flatMap((region) =>
      Array.from({ length: generation.shards }, (_, shard) => ({
        region,
        tenant,
        generation: generation.id,
        shard,
      })),
    )
}

/** What a log is told of a head. */
export function loggedFields(
  { version, regions }: Head,
  { title, url, metadata, content, format, source }: HeadDocument,
): { fields: DocumentFields; head: HeadFields } {
  return { fields: { version, title, url, metadata }, head: { content, format, source, regions } }
}

/** Every log of a tenant's generation. This is the one place that decides what reaches which region. */
export class GenerationLogs {
  readonly generation: Generation
  readonly #logs: Map<ShardAddress, ShardLog>

  private constructor(generation: Generation, logs: Map<ShardAddress, ShardLog>) {
    this.generation = generation
    this.#logs = logs
  }

  static create(core: Core, tenant: string, generation: Generation): GenerationLogs {
    const addresses = shardAddresses(core, tenant, generation)
    const logs = new Map(
      addresses.map((address) => [address, new ShardLog(core.region(address.region), address)]),
    )
    return new GenerationLogs(generation, logs)
  }

  /** Null when any of them is lost, or has been found damaged. */
  static async open(core: Core, tenant: string, generation: Generation): Promise<GenerationLogs | null> {
    if ((await core.checks.get(tenant)).condemned.includes(generation.id)) return null
    const logs = new Map<ShardAddress, ShardLog>()
    for (const address of shardAddresses(core, tenant, generation)) {
      const log = await ShardLog.open(core.region(address.region), address)
      if (log === null) return null
      logs.set(address, log)
    }
    return new GenerationLogs(generation, logs)
  }

  /** Some log has this position, so every change up to it has been decided for good. */
  get decidedThrough(): Position {
    return Math.max(0, ...[...this.#logs.values()].map((log) => log.watermark))
  }

  get fullestShard(): number {
    return Math.max(0, ...[...this.#logs.values()].map((log) => log.chunkTotal))
  }

  /** Whether every shard that `candidate` grows stays within `limits`, once `earlier` are published too. */
  hasRoom(candidate: Publication, earlier: readonly Publication[], limits: ShardLimits): boolean {
    return [...this.#logs].every(([address, log]) => {
      const own = this.#changeFor(candidate, address)
      if (own === null) return true
      const others = earlier.flatMap((other) => this.#changeFor(other, address)?.growth ?? [])
      return fits(others.reduce(grown, log.size), own.growth, limits)
    })
  }

  /** Without a watermark, the publications are part of a build and may be in any order. */
  async publish(
    publications: readonly Publication[],
    watermark: Position | null,
    headRevision?: number,
  ): Promise<void> {
    await Promise.all(
      [...this.#logs].map(([address, log]) => {
        const changes = publications.flatMap((publication) => this.#changeFor(publication, address) ?? [])
        const ordered =
          watermark === null ? changes.map((change) => ({ ...change, position: null })) : changes
        return log.append(ordered, watermark ?? 0, headRevision)
      }),
    )
  }

  #changeFor({ head, body, replaces }: Publication, { region, shard }: ShardAddress): ShardChange | null {
    if (shardOf(head.id, this.generation.shards) !== shard) return null
    const wasHere = replaces !== null && allowsRegion(replaces.regions, region)
    const held = wasHere ? replaces : EMPTY
    const changeTo = ({ chunks, fieldBytes }: ShardSize): Omit<ShardChange, 'document'> => ({
      id: head.id,
      position: head.position,
      growth: { chunks: chunks - held.chunks, fieldBytes: fieldBytes - held.fieldBytes },
    })
    if (head.document !== null && body !== null && allowsRegion(head.regions, region)) {
      const size = { chunks: body.chunks.length, fieldBytes: fieldBytesOf(head.id, head.document.metadata) }
      return { ...changeTo(size), document: { ...loggedFields(head, head.document), body } }
    }
    // Even the id is kept from a region that never had the document.
    return wasHere ? { ...changeTo(EMPTY), document: null, version: head.version ?? undefined } : null
  }
}
