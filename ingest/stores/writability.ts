import { messageOf } from '../../shared/base/errors.ts'
import type { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import type { Core } from './core.ts'

// A probe goes through each stream's leader, so frequent askers share one.
const FRESH_MS = 1000
const MATCHES_NOTHING = 'nearside-probe.nothing'

/** A stream whose write has failed fails every purge too. So purging nothing asks, and stores nothing. */
async function probe(jetstream: JetStreamHandle): Promise<void> {
  const names = (await jetstream.manager.streams.names().next()).filter((name) => name.includes('NEARSIDE_'))
  await Promise.all(names.map((name) => jetstream.manager.streams.purge(name, { filter: MATCHES_NOTHING })))
}

/** Says why NATS cannot store a write, or null if it can. NATS itself just leaves such a write unanswered. */
export function writeFaults(core: Core): () => Promise<string | null> {
  let last: { fault: Promise<string | null>; untilMs: number } | null = null
  return () => {
    if (last !== null && Date.now() < last.untilMs) return last.fault
    const handles = [core.jetstream, ...core.regions.map((region) => core.region(region))]
    const fault = Promise.all(handles.map(probe)).then(
      () => null,
      (error) => `NATS cannot store writes: ${messageOf(error)}. If its disk is full, free some of it.`,
    )
    const asked = { fault, untilMs: Number.POSITIVE_INFINITY }
    void fault.then(() => {
      asked.untilMs = Date.now() + FRESH_MS
    })
    last = asked
    return fault
  }
}
