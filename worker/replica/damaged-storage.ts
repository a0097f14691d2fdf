/**
 * An object holds only copies, so one whose database is damaged erases it and restarts, to load again from NATS.
 * Calls under way fail, and their callers try again.
 */
import { messageOf } from '../../shared/base/errors.ts'
import { type ReplicaEnv, replicaLog } from './environment.ts'

async function restartEmpty(state: DurableObjectState, env: ReplicaEnv): Promise<void> {
  replicaLog(env).warn({ id: state.id.toString() }, 'erased a damaged copy, which will be loaded again')
  try {
    // At once: the open transaction can no longer commit, and after it has tried, nothing can be deleted.
    await state.storage.deleteAll()
  } finally {
    await state.storage.sync()
  }
  state.abort('its database was damaged')
}

export async function restartIfDamaged(
  state: DurableObjectState,
  env: ReplicaEnv,
  error: unknown,
): Promise<void> {
  if (/SQLITE_(CORRUPT|NOTADB)/.test(messageOf(error))) await restartEmpty(state, env)
}

/** Runs `work`, and restarts the object empty if that meets damage. */
export async function repairing<Result>(
  state: DurableObjectState,
  env: ReplicaEnv,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work()
  } catch (error) {
    // SQLite has no checksums, so damage inside a row shows as JSON that no longer parses.
    await (error instanceof SyntaxError ? restartEmpty(state, env) : restartIfDamaged(state, env, error))
    throw error
  }
}
