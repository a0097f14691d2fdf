import { once } from 'node:events'
import { relative, resolve, sep } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { watch } from 'chokidar'
import { IGNORE_FILES } from '../../ingest/sources/ignore-rules.ts'
import { CLUTTER } from '../../ingest/sources/listing.ts'
import { NearsideError } from '../../shared/errors.ts'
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

/** Syncs now and after every change, until `signal` aborts. Only the first run's failure is thrown. */
export async function watchPaths(
  options: IngestOptions & { signal: AbortSignal },
  listener: WatchListener,
): Promise<void> {
  const { signal } = options
  const memory: IngestMemory = { settledFiles: new Map() }
  const sync = async (): Promise<void> =>
    listener.onReport(await ingestPaths({ ...options, sync: true }, memory))
  const watcher = watch([...options.paths], {
    ignoreInitial: true,
    ignorePermissionErrors: true,
    followSymlinks: true,
    ignored: (path, stats) =>
      isUnwatched(path, options) ||
      (!options.followLinks && stats?.isSymbolicLink() === true && !options.paths.includes(path)),
  })
  let isDirty = false
  let wake = (): void => undefined
  watcher.on('all', () => {
    isDirty = true
    wake()
  })
  watcher.on('error', listener.onError)
  signal.addEventListener('abort', () => wake())

  try {
    // Watching starts first, so that an edit made during the first run is not missed.
    await once(watcher, 'ready', { signal })
    await sync()
    for (;;) {
      if (!isDirty && !signal.aborted) await new Promise<void>((resolve) => (wake = resolve))
      signal.throwIfAborted()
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
    await watcher.close()
  }
}
