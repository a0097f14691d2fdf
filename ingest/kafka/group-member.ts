import { Consumer, FetchIsolationLevels, ListOffsetTimestamps } from '@platformatic/kafka'
import { messageOf } from '../../shared/base/errors.ts'
import type { KafkaSource } from '../kafka-settings.ts'
import { committedRecords, type KafkaRecord } from './batches.ts'

const POLL_MS = 250
const PARTITION_BYTES_MAX = 1024 * 1024
const FETCH_BYTES_MAX = 8 * 1024 * 1024

export interface Partition {
  topic: string
  partition: number
}

export interface Fetched extends Partition {
  /** The group's offset when this was fetched. Negative if it had none. */
  committed: bigint
  /** Past `committed` if Kafka has removed records that the group never read. */
  from: bigint
  records: KafkaRecord[]
  next: bigint
}

/** The client wraps a cause in several layers that say only "failed". */
export function rootCauseOf(error: unknown): string {
  const { errors, cause } = Object(error)
  const inner = errors?.at(-1) ?? cause
  return inner ? rootCauseOf(inner) : messageOf(error)
}

/**
 * One process's place in a consumer group. It fetches from the group's committed offsets each time and buffers
 * nothing, so after a rebalance there is nothing to unwind.
 */
export class GroupMember {
  readonly #consumer: Consumer
  readonly #source: KafkaSource
  #earliest = new Map<string, bigint[]>()
  #fault: unknown
  #turn = 0

  constructor(source: KafkaSource) {
    const { brokers, group, sasl, tls = sasl !== undefined, sessionTimeoutMs } = source
    this.#source = source
    this.#consumer = new Consumer({
      clientId: 'nearside',
      bootstrapBrokers: brokers,
      groupId: group,
      ...(tls && { tls: tls === true ? {} : tls, tlsServerName: true }),
      ...(sasl && { sasl }),
      autocreateTopics: false,
      sessionTimeout: sessionTimeoutMs,
      rebalanceTimeout: sessionTimeoutMs,
      heartbeatInterval: Math.floor(sessionTimeoutMs / 10),
      // A join is answered only when every member has come.
      requestTimeout: 2 * sessionTimeoutMs + 30_000,
    })
    // After either, the client sends no more heartbeats.
    this.#consumer.on('error', (error) => (this.#fault = error))
    this.#consumer.on('consumer:heartbeat:error', ({ error }) => (this.#fault = error))
  }

  /** The number of partitions of each topic that exists. Debezium makes one only with its table's first event. */
  async topics(): Promise<Map<string, number>> {
    const counts = new Map<string, number>()
    for (const topic of this.#source.topics) {
      const metadata = await this.#consumer
        .metadata({ topics: [topic], forceUpdate: true })
        .catch((error: unknown) => {
          if (!/unknown topic|does not host this topic/i.test(rootCauseOf(error))) throw error
        })
      if (metadata) counts.set(topic, metadata.topics.get(topic)?.partitionsCount ?? 0)
    }
    return counts
  }

  async join(topics: string[]): Promise<void> {
    this.#consumer.topics.trackAll(...topics)
    await this.#consumer.joinGroup({})
    this.#earliest = await this.#consumer.listOffsets({ topics, timestamp: ListOffsetTimestamps.EARLIEST })
  }

  /**
   * Moves each offset that is past its partition's end, as after a restore of Kafka, to the beginning. Left alone, it
   * would fail every fetch until the partition grew that far, and then skip all before it.
   */
  async rewindLostOffsets(): Promise<Partition[]> {
    const lost: Partition[] = []
    for (const { topic, partitions } of this.#consumer.assignments ?? []) {
      // Before the ends are read, so that a commit in between is not taken for one past the end.
      const offsets = await this.#consumer.listCommittedOffsets({ topics: [{ topic, partitions }] })
      const ends = await this.#consumer.listOffsets({
        topics: [topic],
        timestamp: ListOffsetTimestamps.LATEST,
        isolationLevel: FetchIsolationLevels.READ_UNCOMMITTED,
      })
      for (const partition of partitions) {
        const [committed, end] = [offsets, ends].map((each) => each.get(topic)?.[partition])
        if (committed === undefined || end === undefined || committed <= end) continue
        await this.commit({ topic, partition }, this.#earliest.get(topic)?.[partition] ?? 0n)
        lost.push({ topic, partition })
      }
    }
    return lost
  }

  /** What waits in this member's partitions. Undefined if it has none. */
  async fetch(): Promise<Fetched[] | undefined> {
    if (this.#fault) throw this.#fault
    const assigned = (this.#consumer.assignments ?? []).filter(({ partitions }) => partitions.length > 0)
    if (assigned.length === 0) return undefined
    const offsets = await this.#consumer.listCommittedOffsets({ topics: assigned })
    const metadata = await this.#consumer.metadata({ topics: this.#consumer.topics.current })
    const wanted = assigned.flatMap(({ topic, partitions }) =>
      partitions.map((partition) => {
        const committed = offsets.get(topic)?.[partition] ?? -1n
        const earliest = this.#earliest.get(topic)?.[partition] ?? 0n
        const { id: topicId = '', partitions: all = [] } = metadata.topics.get(topic) ?? {}
        return {
          topic,
          topicId,
          partition,
          committed,
          from: committed > earliest ? committed : earliest,
          node: all[partition].leader,
        }
      }),
    )
    // A full reply leaves out the last partitions, so each has its turn at being first.
    wanted.push(...wanted.splice(0, ++this.#turn % wanted.length))
    const fromNode = async (node: number): Promise<Fetched[]> => {
      const own = wanted.filter((each) => each.node === node)
      const topics = own.map(({ topicId, partition, from }) => ({
        topicId,
        partitions: [
          {
            partition,
            fetchOffset: from,
            partitionMaxBytes: PARTITION_BYTES_MAX,
            currentLeaderEpoch: -1,
            lastFetchedEpoch: -1,
          },
        ],
      }))
      const { responses } = await this.#consumer.fetch({
        node,
        topics,
        maxWaitTime: POLL_MS,
        maxBytes: FETCH_BYTES_MAX,
      })
      return own.flatMap(({ topic, topicId, partition, committed, from }) => {
        const replies = responses
          .filter((each) => each.topicId === topicId)
          .flatMap((each) => each.partitions)
        const reply = replies.find(({ partitionIndex }) => partitionIndex === partition)
        const found = reply && committedRecords(reply, from)
        return found && found.next > from ? { topic, partition, committed, from, ...found } : []
      })
    }
    return (await Promise.all([...new Set(wanted.map(({ node }) => node))].map(fromNode))).flat()
  }

  async committed({ topic, partition }: Partition): Promise<bigint> {
    const offsets = await this.#consumer.listCommittedOffsets({
      topics: [{ topic, partitions: [partition] }],
    })
    return offsets.get(topic)?.[partition] ?? -1n
  }

  commit({ topic, partition }: Partition, offset: bigint): Promise<void> {
    return this.#consumer.commit({ offsets: [{ topic, partition, offset, leaderEpoch: -1 }] })
  }

  /** If the brokers cannot be told, they find out by its silence. */
  async leave(): Promise<void> {
    await new Promise((resolve) => this.#consumer.close(true, resolve))
  }
}
