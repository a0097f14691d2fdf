import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import type { SourceRegions } from '../../shared/wire/sources.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { digestOf } from './digest.ts'
import { type Fence, purgeFenced, type StreamDefinition } from './streams.ts'
import { type Row, Table } from './table.ts'

export const SOURCES_STREAM: StreamDefinition = {
  name: 'NEARSIDE_SOURCES',
  subjects: ['nearside.source.*.*'],
  max_msgs_per_subject: 1,
}

/** The regions that each ingested folder or file was given. They are kept here so that every machine finds them. */
export class Sources {
  readonly #jetstream: JetStreamHandle

  constructor(jetstream: JetStreamHandle) {
    this.#jetstream = jetstream
  }

  async put(tenant: string, record: SourceRegions): Promise<void> {
    await this.#jetstream.client.publish(subjectOf(tenant, digestOf(record.source)), JSON.stringify(record))
  }

  scan(tenant: string, afterRevision: number): AsyncGenerator<Row<SourceRegions>> {
    const table = new Table<SourceRegions>(this.#jetstream, SOURCES_STREAM.name)
    return table.scan(subjectOf(tenant, '*'), afterRevision)
  }

  purge(tenant: string, fence: Fence): Promise<void> {
    return purgeFenced(this.#jetstream, SOURCES_STREAM.name, [subjectOf(tenant, '*')], fence)
  }
}

function subjectOf(tenant: string, key: string): string {
  return `nearside.source.${encodeTenant(tenant)}.${key}`
}
