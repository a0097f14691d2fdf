export interface KafkaRecord {
  offset: bigint
  key: Buffer | null
  /** Null in a tombstone. */
  value: Buffer | null
  headers: [Buffer | null, Buffer | null][]
}

/** The part of a fetch's reply that is about one partition. */
export interface FetchedPartition {
  abortedTransactions: { producerId: bigint; firstOffset: bigint }[]
  records?: {
    attributes: number
    producerId: bigint
    firstOffset: bigint
    lastOffsetDelta: number
    records: (Omit<KafkaRecord, 'offset'> & { offsetDelta: number })[]
  }[]
}

const IS_TRANSACTIONAL = 1 << 4
const IS_CONTROL = 1 << 5

/**
 * The records from the offset `from` on, and the offset after them all. Those of aborted transactions are left out
 * here, since the client keeps some: any but a producer's last, and any whose end is not in this reply.
 */
export function committedRecords(
  { abortedTransactions, records: batches = [] }: FetchedPartition,
  from: bigint,
): { records: KafkaRecord[]; next: bigint } {
  const aborts = abortedTransactions.toSorted((a, b) => Number(a.firstOffset - b.firstOffset))
  const aborting = new Set<bigint>()
  const records: KafkaRecord[] = []
  let next = from
  for (const { attributes, producerId, firstOffset, lastOffsetDelta, records: inner } of batches) {
    const last = firstOffset + BigInt(lastOffsetDelta)
    while (aborts.length > 0 && aborts[0].firstOffset <= last) aborting.add(aborts.splice(0, 1)[0].producerId)
    if (last >= next) next = last + 1n
    if (attributes & IS_CONTROL) aborting.delete(producerId)
    if (attributes & IS_CONTROL || (attributes & IS_TRANSACTIONAL && aborting.has(producerId))) continue
    for (const { key, value, headers, offsetDelta } of inner) {
      const offset = firstOffset + BigInt(offsetDelta)
      if (offset >= from) records.push({ offset, key, value, headers })
    }
  }
  return { records, next }
}
