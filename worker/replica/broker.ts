import { wsconnect } from '@nats-io/nats-core'
import { JetStreamHandle } from '../../shared/replication/jetstream-handle.ts'
import { edgeUser, inboxPrefix, natsPasswordVariable } from '../../shared/settings/replica.ts'
import { type ReplicaEnv, regionSettings } from './environment.ts'

const CONNECT_TIMEOUT_MS = 3000
// Hundreds of objects that connect at once all wait for the last; a few at a time, the first are served at once.
const CONNECTS_AT_ONCE_MAX = 8
const TURN_POLL_MS = 15

/** Deadlines rather than a count, so that an object that is reset while connecting cannot keep its turn. */
const connecting = new Set<{ untilMs: number }>()

async function takeTurn(): Promise<{ untilMs: number }> {
  while (true) {
    for (const turn of connecting) if (turn.untilMs < Date.now()) connecting.delete(turn)
    if (connecting.size < CONNECTS_AT_ONCE_MAX) break
    // Polled, because a promise cannot be shared between objects.
    await scheduler.wait(TURN_POLL_MS)
  }
  const turn = { untilMs: Date.now() + CONNECT_TIMEOUT_MS }
  connecting.add(turn)
  return turn
}

/** It never reconnects: after any break the follower must check its place in the stream again. */
export async function connectToRegion(env: ReplicaEnv, region: string): Promise<JetStreamHandle> {
  const { servers, user = edgeUser(region) } = regionSettings(env, region)
  const pass = (env as unknown as Record<string, string | undefined>)[natsPasswordVariable(region)]
  const turn = await takeTurn()
  try {
    const options = { servers, user, pass, inboxPrefix: inboxPrefix(user), timeout: CONNECT_TIMEOUT_MS }
    return await JetStreamHandle.over(
      await wsconnect({ ...options, reconnect: false, ignoreClusterUpdates: true }),
    )
  } finally {
    connecting.delete(turn)
  }
}
