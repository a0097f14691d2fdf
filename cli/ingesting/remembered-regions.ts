import { isDeepStrictEqual } from 'node:util'
import { narrowRegions, type Regions } from '../../ingest/extract/regions.ts'
import type { NamedScope } from '../../ingest/sources/listing.ts'
import { fullPathOf, inScope, rootOf, type SourceScope } from '../../ingest/sources/source-name.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import type { SourcePage, SourceRegions } from '../../shared/wire/sources.ts'

export interface StoredEntry {
  source: string | undefined
  regions: Regions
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
    scopes: readonly NamedScope[],
    stored: ReadonlyMap<string, StoredEntry>,
    asked: Regions,
  ) {
    this.#recorded = new Map(sources.map(({ source, regions }) => [source, regions]))
    for (const { source, regions } of sources) if (regions) this.#byPath.set(fullPathOf(source), regions)
    this.#namedPaths = new Set(scopes.map(({ source }) => fullPathOf(source)))
    this.#asked = asked
    const unexplained = [...stored.values()].filter(({ source }) => source && !this.#hasRecord(source))
    for (const scope of scopes) {
      const path = fullPathOf(scope.source)
      const inherited = asked ? undefined : this.#nearest(path)
      const own =
        asked ??
        (inherited || this.#hasRecord(scope.source) ? undefined : evident(scope, unexplained, tenantRegions))
      if (own !== undefined) this.#record(scope.source, own && [...own])
      const regions = inherited ?? own
      if (regions) this.#byPath.set(path, regions)
      if (regions && !asked) this.confined.push({ path: scope.path, regions })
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

/** With no record, as after a restore, a source may go wherever one of its documents is. Null is no limit. */
function evident(scope: SourceScope, documents: StoredEntry[], tenantRegions: string[]): string[] | null {
  const within = (wanted: SourceScope): StoredEntry[] =>
    documents.filter(({ source }) => inScope(source, wanted))
  const own = within(scope)
  const evidence = own.length > 0 ? own : within({ source: rootOf(scope.source), isFolder: true })
  const used = tenantRegions.filter((region) => evidence.some(({ regions }) => regions?.includes(region)))
  return used.length === 0 || used.length === tenantRegions.length ? null : used
}
