import { isDeepStrictEqual } from 'node:util'
import { narrowRegions, type Regions } from '../../documents/formats/regions.ts'
import type { ListedFile, Listing } from '../../documents/sources/listing.ts'
import { fullPathOf, inScope, rootOf, type SourceScope } from '../../documents/sources/source-name.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import type { SourcePage, SourceRegions } from '../../shared/wire/sources.ts'

export interface StoredEntry {
  source: string | undefined
  regions: Regions
}

interface RunOptions {
  regions?: Regions
  idPrefix?: string
  replace?: boolean
}

/** The path, and then each folder that holds it. */
function* upwardsFrom(path: string): Generator<string> {
  for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) yield path.slice(0, end)
}

/** `--regions` holds for a path until it is given again, so that a run without it sends nothing further afield. */
export class RememberedRegions {
  /** What the server should remember before any document is sent. */
  readonly unsaved: SourceRegions[] = []
  /** The named paths that an earlier run confines. */
  readonly confined: { path: string; regions: readonly string[] }[] = []
  readonly #recorded: Map<string, string[] | null>
  /** By full path, so that a folder's regions also hold when only a part of it, or its parent, is named. */
  readonly #byPath = new Map<string, readonly string[]>()
  readonly #namedPaths: Set<string>
  readonly #asked: Regions

  constructor(
    { sources, tenantRegions }: Omit<SourcePage, 'cursor'>,
    { scopes, files }: Listing,
    stored: ReadonlyMap<string, StoredEntry>,
    options: RunOptions,
  ) {
    this.#recorded = new Map(sources.map(({ source, regions }) => [source, regions]))
    for (const { source, regions } of sources) if (regions) this.#byPath.set(fullPathOf(source), regions)
    this.#namedPaths = new Set(scopes.map(({ source }) => fullPathOf(source)))
    this.#asked = options.regions
    const unexplained = [...stored.values()].filter(({ source }) => source && !this.#hasRecord(source))

    /** With no record, a path is judged by its own documents, by its folder's, or by those from before it moved. */
    const evident = (scope: SourceScope): string[] | null => {
      const own = within(scope, unexplained)
      const near =
        own.length > 0 ? own : within({ source: rootOf(scope.source), isFolder: true }, unexplained)
      const former = near.length === 0 && scope.isFolder && formerRoot(within(scope, files), stored, options)
      if (!former) return regionsOf(near, tenantRegions)
      if (this.#recorded.has(former)) return this.#recorded.get(former) ?? null
      return regionsOf(within({ source: former, isFolder: true }, unexplained), tenantRegions)
    }

    for (const scope of scopes) {
      const path = fullPathOf(scope.source)
      const inherited = this.#asked ? undefined : this.#nearest(path)
      const own = this.#asked ?? (inherited || this.#hasRecord(scope.source) ? undefined : evident(scope))
      if (own !== undefined) this.#record(scope.source, own && [...own])
      const regions = inherited ?? own
      if (regions) this.#byPath.set(path, regions)
      if (regions && !this.#asked) this.confined.push({ path: scope.path, regions })
    }
  }

  /** Throws `unreadable_file` if no region is left. `stored` is where the document is now. */
  confine(upsert: Upsert, stored: Regions): Upsert {
    let { regions } = upsert
    let isLimited = false
    for (const path of upwardsFrom(fullPathOf(upsert.source ?? ''))) {
      const limit = this.#byPath.get(path)
      isLimited ||= limit !== undefined
      regions = narrowRegions(regions, limit, 'those of an earlier --regions')
      if (this.#namedPaths.has(path)) break
    }
    if (!isLimited) return upsert
    // Someone may have narrowed this one document since, and only a flag or the file itself may undo that.
    const kept =
      upsert.regions || this.#asked ? [] : (regions ?? []).filter((region) => stored?.includes(region))
    return { ...upsert, regions: kept.length > 0 ? kept : regions }
  }

  #hasRecord(source: string): boolean {
    return this.#recorded.has(source) || this.#recorded.has(rootOf(source))
  }

  #nearest(path: string): Regions {
    return [...upwardsFrom(path)].map((folder) => this.#byPath.get(folder)).find(Boolean)
  }

  #record(source: string, regions: string[] | null): void {
    if (!isDeepStrictEqual(this.#recorded.get(source), regions)) this.unsaved.push({ source, regions })
  }
}

function within<Item extends { source: string | undefined }>(
  scope: SourceScope,
  items: readonly Item[],
): Item[] {
  return items.filter(({ source }) => inScope(source, scope))
}

/** Wherever one of the documents is. Null is no limit. */
function regionsOf(documents: StoredEntry[], tenantRegions: string[]): string[] | null {
  const used = tenantRegions.filter((region) => documents.some(({ regions }) => regions?.includes(region)))
  return used.length === 0 || used.length === tenantRegions.length ? null : used
}

/** A root with half or more of its files among `files`: the same folder before it was moved or checked out anew. */
function formerRoot(
  files: readonly ListedFile[],
  stored: ReadonlyMap<string, StoredEntry>,
  { idPrefix = '', replace }: RunOptions,
): string | undefined {
  const paths = new Set(files.map(({ relativePath }) => relativePath))
  const sources = new Set(
    [...stored].flatMap(([id, { source }]) => (id.startsWith(idPrefix) && source) || []),
  )
  const tallies = new Map<string, { all: number; shared: number }>()
  for (const source of sources) {
    const root = rootOf(source)
    const { all = 0, shared = 0 } = tallies.get(root) ?? {}
    tallies.set(root, { all: all + 1, shared: shared + Number(paths.has(source.slice(root.length))) })
  }
  // Any two folders may each have an index.md.
  const sharedMin = replace ? 1 : 2
  return [...tallies].find(([root, { all, shared }]) => root && shared >= sharedMin && shared * 2 >= all)?.[0]
}
