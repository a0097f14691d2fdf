import { homedir } from 'node:os'
import { join } from 'node:path'

/** A path in the per-user cache, which holds only what can be fetched or computed again. */
export function userCachePath(...segments: string[]): string {
  const { NEARSIDE_CACHE, XDG_CACHE_HOME } = process.env
  return join(NEARSIDE_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'nearside'), ...segments)
}
