import { setTimeout as sleep } from 'node:timers/promises'
import { createInbox } from '@nats-io/nats-core'
import { NearsideError } from '../../shared/base/errors.ts'
import type { ChangeResult, ChangesResponse } from '../../shared/wire/changes.ts'
import { encodeWriteToken, endOfMessage, type Position } from '../../shared/wire/position.ts'
import type { IngestContext } from '../context.ts'
import type { Core } from '../stores/core.ts'
import type { ChangesRequest, IntakeRequest } from '../stores/intake.ts'
import { idOf } from './validate.ts'

const LOST_REPLY_CHECK_MS = 2000
/** A batch ends once it is past this. */
const BATCH_CHARS = 2 * 1024 * 1024
// Not under `_INBOX`, where pipelines may listen.
const REPLY_PREFIX = 'nearside-reply'

export type ChangeOutcome = Omit<ChangeResult, 'id'>

/** The last member is the position of the document's head, if that now holds what was sent. */
export type IndexedOutcome = [index: number, outcome: ChangeOutcome, position?: Position]

/** From the process that applies a request to the one that waits for it. */
interface Reply {
  outcomes: IndexedOutcome[]
  finished: boolean
}

export interface Receipt {
  /** By index in the batch. A gap is a change that is durable but not known to be applied. */
  outcomes: Map<number, ChangeOutcome>
  /** By index too: what an ETag is made of. */
  positions: Map<number, Position>
  finished: boolean
  writeToken: string
}

export function sendReply(core: Core, replyTo: string | null, reply: Reply): void {
  if (replyTo !== null) core.jetstream.connection.publish(replyTo, JSON.stringify(reply))
}

/**
 * Makes a request durable, then waits up to `waitMs` for whichever process applies it. `json`, if given,
 * is the request as JSON.
 */
export async function submit(
  core: Core,
  tenant: string,
  request: IntakeRequest,
  waitMs: number,
  json?: Uint8Array,
): Promise<Receipt> {
  const outcomes = new Map<number, ChangeOutcome>()
  const positions = new Map<number, Position>()
  const finished = new AbortController()
  const replyTo = createInbox(REPLY_PREFIX)
  const subscription = core.jetstream.connection.subscribe(replyTo, {
    callback: (error, message) => {
      if (error !== null) return
      const reply = message.json<Reply>()
      // After a failover a change is reported again, by a process that knows less about it.
      for (const [index, outcome, position] of reply.outcomes) {
        if (outcomes.has(index)) continue
        outcomes.set(index, outcome)
        if (position) positions.set(index, position)
      }
      if (reply.finished) finished.abort()
    },
  })
  try {
    const giveUpAtMs = Date.now() + waitMs
    const sequence = await core.intake.append(tenant, request, replyTo, json)
    const { signal } = finished
    while (!signal.aborted && Date.now() < giveUpAtMs) {
      await sleep(Math.min(LOST_REPLY_CHECK_MS, giveUpAtMs - Date.now()), null, { signal }).catch(() => {})
      // Replies are not durable: one sent while our connection was down will never come.
      if (!signal.aborted && !(await core.intake.holds(sequence).catch(() => true))) break
    }
    const writeToken = encodeWriteToken(tenant, { coreId: core.id, position: endOfMessage(sequence) })
    return { outcomes, positions, finished: signal.aborted, writeToken }
  } finally {
    subscription.unsubscribe()
  }
}

function resultsOf(changes: unknown[], outcomes: Receipt['outcomes']): ChangeResult[] {
  return changes.map((change, index) => ({
    id: idOf(change),
    ...(outcomes.get(index) ?? { status: 'accepted' }),
  }))
}

export interface WriteResult {
  body: ChangesResponse
  status: 200 | 202
  positions: Receipt['positions']
}

/** Submits a batch of changes, and gives the result of each. `bytes`, if given, is `request` as JSON. */
export async function write(
  { core, settings, metrics }: IngestContext,
  tenant: string,
  request: ChangesRequest,
  bytes?: Uint8Array,
): Promise<WriteResult> {
  const startedAtMs = performance.now()
  const { outcomes, positions, finished, writeToken } = await submit(
    core,
    tenant,
    request,
    settings.writeWaitMs,
    bytes,
  )
  metrics.writeSeconds.observe({}, (performance.now() - startedAtMs) / 1000)
  const results = resultsOf(request.changes, outcomes)
  return {
    body: { results, writeToken },
    status: finished && outcomes.size === results.length ? 200 : 202,
    positions,
  }
}

/** Any number of changes, as batches in turn. They share one wait; those that outlast it are `accepted`. */
export async function writeInBatches(
  { core, settings }: IngestContext,
  tenant: string,
  { changes, ...rules }: ChangesRequest,
): Promise<ChangesResponse> {
  const giveUpAtMs = Date.now() + settings.writeWaitMs
  const response: ChangesResponse = { results: [], writeToken: '' }
  do {
    const batch: unknown[] = []
    for (let at = response.results.length, chars = 0; at < changes.length && chars < BATCH_CHARS; at++) {
      chars += JSON.stringify(changes[at]).length
      if (batch.push(changes[at]) === settings.limits.batchChangesMax) break
    }
    const { outcomes, writeToken } = await submit(
      core,
      tenant,
      { ...rules, changes: batch },
      giveUpAtMs - Date.now(),
    )
    response.results.push(...resultsOf(batch, outcomes))
    response.writeToken = writeToken
  } while (response.results.length < changes.length)
  return response
}

/** Resolves to a write token once the tenant's earlier writes are applied, so that a scan of its heads sees them. */
export async function awaitEarlierWrites({ core, settings }: IngestContext, tenant: string): Promise<string> {
  const { finished, writeToken } = await submit(core, tenant, { changes: [] }, settings.writeWaitMs)
  if (finished) return writeToken
  throw new NearsideError(
    'not_caught_up',
    'Earlier writes are still being applied. Nothing was changed; try again.',
  )
}
