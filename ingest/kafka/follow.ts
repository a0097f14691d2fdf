import { setTimeout as sleep } from 'node:timers/promises'
import { isDeepStrictEqual } from 'node:util'
import pLimit from 'p-limit'
import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import type { IngestContext } from '../context.ts'
import type { KafkaSource } from '../kafka-settings.ts'
import { digestOf } from '../stores/digest.ts'
import { type Fetched, GroupMember, rootCauseOf } from './group-member.ts'
import { storeRecords } from './store-records.ts'

const RECORDS_PER_COMMIT = 256
const PARTITIONS_AT_ONCE = 8
const IDLE_MS = 500
const TOPICS_CHECK_MS = 10_000

/**
 * Moves what was fetched into the intake, and only then moves the group's offset. In a rebalance two processes may
 * both have fetched it. So one at a time does this, and only if the offset is still where it fetched from:
 * otherwise old records could land on top of newer ones. False if it must be fetched again.
 */
async function store(
  context: IngestContext,
  source: KafkaSource,
  member: GroupMember,
  fetched: Fetched,
  signal: AbortSignal,
): Promise<boolean> {
  const { topic, partition, from, records, next } = fetched
  const lease = await context.core.leases.claim(`kafka.${digestOf(source.group, topic, String(partition))}`)
  if (lease === null) return false
  try {
    let { committed } = fetched
    if (committed >= 0n && from > committed) {
      context.metrics.failures.add({ job: 'kafka' })
      const gap = { topic, partition, offsets: `${committed} to ${from - 1n}` }
      context.log.error(gap, 'Kafka removed records before they were read; send those changes again')
    }
    do {
      if (signal.aborted || (await member.committed(fetched)) !== committed) return false
      await lease.verify()
      await storeRecords(context, source, fetched, records.splice(0, RECORDS_PER_COMMIT))
      await lease.verify()
      committed = records[0]?.offset ?? next
      await member.commit(fetched, committed)
    } while (records.length > 0)
    return true
  } catch (error) {
    // The topic keeps what the intake has no room for, and other partitions go on.
    if (hasCode(error, 'overloaded', 'not_caught_up')) return false
    throw error
  } finally {
    lease.release()
  }
}

/** Reads a source until `signal` aborts, its topics or partitions change, or something breaks. */
export async function followKafka(
  context: IngestContext,
  source: KafkaSource,
  signal: AbortSignal,
): Promise<void> {
  const member = new GroupMember(source)
  try {
    const topics = await member.topics()
    const missing = source.topics.filter((topic) => !topics.has(topic))
    if (topics.size === 0) throw new Error(`there is no topic ${missing.join(' or ')} yet`)
    if (missing.length > 0)
      context.log.warn({ topics: missing }, 'these Kafka topics will be read once they exist')
    await member.join([...topics.keys()])
    context.log.info({ group: source.group }, 'joined the Kafka consumer group')
    for (const { topic, partition } of await member.rewindLostOffsets()) {
      context.metrics.failures.add({ job: 'kafka' })
      context.log.error(
        { topic, partition },
        "the group's offset was past the end of this partition, which is read again",
      )
    }
    for (let checkedAtMs = Date.now(); !signal.aborted; ) {
      const fetched = await member.fetch()
      const storing = pLimit(PARTITIONS_AT_ONCE)
      const outcomes = await Promise.allSettled(
        (fetched ?? []).map((each) => storing(store, context, source, member, each, signal)),
      )
      const stored = outcomes.map((outcome) => {
        if (outcome.status === 'rejected') throw outcome.reason
        return outcome.value
      })
      if (fetched === undefined || (stored.length > 0 && !stored.includes(true)))
        await sleep(IDLE_MS, undefined, { signal })
      if (Date.now() - checkedAtMs < TOPICS_CHECK_MS) continue
      if (!isDeepStrictEqual(await member.topics(), topics)) return
      checkedAtMs = Date.now()
    }
  } catch (cause) {
    throw new NearsideError('unavailable', `Kafka at ${source.brokers.join(', ')}: ${rootCauseOf(cause)}`, {
      cause,
    })
  } finally {
    await member.leave()
  }
}
