import { once } from 'node:events'
import { stat } from 'node:fs/promises'
import { relative, resolve, sep } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type FSWatcher, watch } from 'chokidar'
import { IGNORE_FILES } from '../../documents/sources/ignore-rules.ts'
import { CLUTTER } from '../../documents/sources/listing.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { type IngestMemory, type IngestOptions, ingestPaths } from './ingest-paths.ts'
import type { IngestReport } from './ingest-report.ts'

/** An editor saves by removing and renaming, and a checkout touches many files. A run waits for quiet. */
const QUIET_MS = 250
const QUIET_WAITS_MAX = 20
const RETRY_MS = 5000

export interface WatchListener {
  onReport(report: IngestReport): Promise<void>
  /** A later run, or the watcher itself, failed. Watching goes on. */
  onError(error: unknown): void
}

function isUnwatched(path: string, { paths, skipFolders = [] }: IngestOptions): boolean {
  const namesBelow = (folder: string): string[] => relative(resolve(folder), resolve(path)).split(sep)
  const isWanted = (name: string): boolean => !CLUTTER.test(name) || IGNORE_FILES.includes(name)
  const isInside = (folder: string): boolean => namesBelow(folder)[0] !== '..'
  // A skipped folder may itself hold the one that is watched.
  const isBelow = (root: string, folder: string): boolean => !relative(root, folder).startsWith('..')
  if (skipFolders.some((folder) => isInside(folder) && paths.some((root) => isBelow(root, folder))))
    return true
  // The watcher looks at the parent of a file that is named directly.
  const isAbove = (root: string): boolean => namesBelow(root).every((name) => name === '..')
  return !paths.some((root) => isAbove(root) || namesBelow(root).every(isWanted))
}

/** Changes when a folder is mounted, or removed and made again. The system then goes on watching the old one. */
async function identityOf(paths: readonly string[]): Promise<string> {
  const found = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)))
  return found.map((stats) => stats?.isDirectory() && `${stats.dev} ${stats.ino} ${stats.birthtimeMs}`).join()
}

/** Syncs now and after every change, until `signal` aborts. Only the first run's failure is thrown. */
export async function watchPaths(
  options: IngestOptions & { signal: AbortSignal },
  listener: WatchListener,
): Promise<void> {
  const { paths, signal } = options
  const memory: IngestMemory = { settledFiles: new Map() }
  const sync = async (): Promise<void> =>
    listener.onReport(await ingestPaths({ ...options, sync: true }, memory))
  let watcher: FSWatcher | undefined
  let watched: string | undefined
  let isDirty = false

  /** True if it had to start watching anew. */
  async function followFolders(): Promise<boolean> {
    const identity = await identityOf(paths)
    if (identity === watched) return false
    watched = identity
    await watcher?.close()
    watcher = watch([...paths], {
      ignoreInitial: true,
      ignorePermissionErrors: true,
      followSymlinks: true,
      ignored: (path, stats) =>
        isUnwatched(path, options) ||
        (!options.followLinks && stats?.isSymbolicLink() === true && !paths.includes(path)),
    })
    watcher.on('all', () => (isDirty = true)).on('error', listener.onError)
    await once(watcher, 'ready', { signal })
    return true
  }

  try {
    // Watching starts first, so that an edit made during the first run is not missed.
    await followFolders()
    await sync()
    for (;;) {
      await sleep(QUIET_MS, undefined, { signal })
      if (await followFolders()) isDirty = true
      if (!isDirty) continue
      for (let waits = 0; isDirty && waits < QUIET_WAITS_MAX; waits++) {
        isDirty = false
        await sleep(QUIET_MS, undefined, { signal })
      }
      await sync().catch(async (error: unknown) => {
        // Waiting will not mend a token that has expired.
        if (!(error instanceof NearsideError) || error.code === 'unauthorized') throw error
        listener.onError(error)
        isDirty = true
        await sleep(RETRY_MS, undefined, { signal })
      })
    }
  } finally {
    await watcher?.close()
  }
}
