import { LRUCache } from 'lru-cache'
import { NearsideError } from '../../shared/errors.ts'
import type { Link } from '../../shared/replication/link.ts'
import { decodeEntry } from '../../shared/replication/log-entry.ts'
import { listSnapshots, readSnapshot } from '../../shared/replication/snapshot.ts'
import { regionStreams, type ShardAddress, shardSubject } from '../../shared/replication/subjects.ts'

const SHARDS_REMEMBERED_MAX = 100_000

/** Reads what a new replica would start from, so that damage to a shard that nobody writes is found too. */
export class Scrubber {
  readonly #sound: LRUCache<string, true>

  constructor(everyMs: number) {
    this.#sound = new LRUCache({ max: SHARDS_REMEMBERED_MAX, ttl: everyMs })
  }

  /** Throws `corrupt_data`. */
  async checkIfDue(link: Link, address: ShardAddress): Promise<void> {
    const subject = shardSubject('log', address)
    if (this.#sound.has(subject)) return
    // The log first: it is trimmed only after there is a snapshot.
    const first = await link.from(regionStreams(address.region).log, subject, 1)
    const [newest] = await listSnapshots(link, address)
    if (newest?.manifest) {
      for await (const _part of readSnapshot(link, address, newest.manifest));
    } else if (first !== null && (await decodeEntry(first.data)).previous !== null) {
      throw new NearsideError('corrupt_data', `The log ${subject} is trimmed, and its snapshot is lost.`)
    }
    this.#sound.set(subject, true)
  }
}
