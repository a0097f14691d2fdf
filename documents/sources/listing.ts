import type { Stats } from 'node:fs'
import { lstat, readdir, realpath, stat } from 'node:fs/promises'
import { basename, dirname, extname, join, relative, resolve, sep } from 'node:path'
import picomatch from 'picomatch'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { type FileFormat, formatOf } from '../formats/file-formats.ts'
import { IgnoreRules } from './ignore-rules.ts'
import { type SourceScope, sourceName } from './source-name.ts'

const FOLDER_DEPTH_MAX = 64

/** Hidden files, Word's lock files, and what package managers and archivers leave. Never mentioned. */
export const CLUTTER = /^(?:\.|~\$|node_modules$|__MACOSX$|__pycache__$)/
const PROJECT_FILE = /^(?:package(?:-lock)?|npm-shrinkwrap|[jt]sconfig(?:\.[\w-]+)?|composer|biome)\.json$/i
export const SECRETS_FILE =
  /(?:^|[._ -])(?:secrets?|credentials?|passwords?|tokens?|service[_-]?account|(?:api|access|private)[_-]?keys?)(?:[._ -].*)?\.(?:json|txt|csv)$/i
const UNREAD_DOCUMENT = /\.(?:doc|odt|rtf|pages|xls|ods|ppt|odp)$/i
const ARCHIVE = /\.(?:zip|tar|tgz|tar\.gz|7z|rar|bz2|xz)$/i

export interface ListingOptions {
  /** Globs, matched against the path inside the folder; one without a slash matches a name at any depth. */
  exclude?: readonly string[]
  /** Folders that are never read, such as the data folder and a build's output. */
  skipFolders?: readonly string[]
  followLinks?: boolean
  /** False reads what `.gitignore` and `.nearsideignore` hide as well. */
  ignore?: boolean
  /** The format of files that are named directly, whatever their extension. */
  format?: FileFormat
  /** Stands for the folder's absolute path in each document's `source`. */
  sourceName?: string
}

export interface ListedFile {
  /** As the user would type it, for messages and for opening. */
  path: string
  /** Inside the folder that was named, with forward slashes. */
  relativePath: string
  /** Inside the folder that all the named paths share. It tells apart files with one `relativePath`. */
  qualifiedPath: string
  source: string
  format: FileFormat
  sizeBytes: number
  /** Changes whenever the file does. */
  stamp: string
  /** Set for a page that was crawled. `copy` is the file that holds it. */
  fetched?: { url: string; copy: string; encoding?: string }
}

/** Something that should have been read and was not. */
export interface Refusal {
  kind: 'refused'
  path: string
  /** The record, such as "line 7", where the rest of the file was read. */
  place?: string
  reason: string
  /** The documents that may still be in it, and that a sync must therefore keep. */
  scope: SourceScope
}

/** Something that holds no documents, as far as Nearside is concerned. */
export interface Skip {
  kind: 'skipped'
  path: string
  reason: string
}

export interface NamedScope extends SourceScope {
  /** As the user would type it. */
  path: string
}

export interface Listing {
  files: ListedFile[]
  notices: (Refusal | Skip)[]
  /** What a sync of these paths is responsible for. */
  scopes: NamedScope[]
  /** Those with nothing in them, as a mount point has when its disk is away. */
  emptyFolders: NamedScope[]
  /** Sources that are known to be gone, even inside a scope that could not be read. */
  gone: string[]
  /** Addresses that redirect for now. If one has been a document, its site may be down, and the notice applies. */
  suspended: { source: string; notice: Refusal }[]
}

interface Root {
  path: string
  stats: Stats
  /** The real path of the folder that ids are relative to. */
  folder: string
}

function unreadReason(name: string): string {
  if (ARCHIVE.test(name)) return 'archives are not opened; unpack it first'
  const extension = extname(name).toLowerCase()
  if (UNREAD_DOCUMENT.test(name)) return `${extension} files are not read; save it as DOCX, XLSX, PPTX or PDF`
  return extension === '' ? 'files without an extension are not read' : `${extension} files are not read`
}

export function systemReason(error: unknown): string {
  return `it cannot be opened: ${messageOf(error).replace(/^\w+: ([^,]+),.*/s, '$1')}`
}

async function openRoot(path: string): Promise<Root> {
  try {
    const stats = await stat(path)
    return { path, stats, folder: await realpath(stats.isDirectory() ? path : dirname(path)) }
  } catch (cause) {
    throw new NearsideError('not_found', `${path}: ${systemReason(cause)}.`, { cause })
  }
}

function sharedFolder(folders: string[]): string {
  let shared = folders[0]
  const isInside = (folder: string): boolean => relative(shared, folder).split(sep)[0] !== '..'
  while (!folders.every(isInside) && dirname(shared) !== shared) shared = dirname(shared)
  return shared
}

function portable(path: string): string {
  // macOS spells accents in two code points, other systems in one.
  return path.replaceAll(sep, '/').normalize('NFC')
}

export function exclusionTest(exclude: ListingOptions['exclude'] = []): (path: string) => boolean {
  const globs = exclude.map((glob) => glob.replace(/\/$/, '')).filter((glob) => glob !== '')
  const anchored = globs.map((glob) => (glob.includes('/') ? glob.replace(/^\.?\//, '') : `**/${glob}`))
  return picomatch(anchored, { dot: true })
}

class Walk {
  readonly listing: Listing = {
    files: [],
    notices: [],
    scopes: [],
    emptyFolders: [],
    gone: [],
    suspended: [],
  }
  readonly #options: ListingOptions
  readonly #shared: string
  readonly #isExcluded: (path: string) => boolean
  /** Real paths, so that nothing is read twice and a loop of links ends. */
  readonly #visited: Set<string>

  constructor(options: ListingOptions, shared: string, skippedFolders: string[]) {
    this.#options = options
    this.#shared = shared
    this.#visited = new Set(skippedFolders)
    this.#isExcluded = exclusionTest(options.exclude)
  }

  async addRoot(root: Root): Promise<void> {
    if (root.stats.isDirectory()) {
      this.listing.scopes.push({ ...this.#scope(root, '', true), path: root.path })
      const rules = this.#options.ignore === false ? undefined : await IgnoreRules.above(root.folder)
      await this.#addFolder(root, '', rules)
      return
    }
    const name = basename(root.path)
    const scope = this.#scope(root, name, false)
    const format = this.#options.format ?? formatOf(name)
    this.listing.scopes.push({ ...scope, path: root.path })
    if (this.#excludes(root.path, name)) return
    if (!root.stats.isFile())
      this.#refuse(root.path, 'it is a pipe or a device; write it to a file first', scope)
    else if (format) this.#addFile(root, root.path, name, root.stats, format)
    else this.#refuse(root.path, `${unreadReason(name)}, or name its format with --format`, scope)
  }

  async #addFolder(root: Root, inner: string, outerRules: IgnoreRules | undefined): Promise<void> {
    const path = join(root.path, inner)
    try {
      if (inner.split(sep).length > FOLDER_DEPTH_MAX) {
        this.#refuse(path, `it is more than ${FOLDER_DEPTH_MAX} folders deep`, this.#scope(root, inner, true))
        return
      }
      const real = await realpath(path)
      if (this.#visited.has(real)) return
      this.#visited.add(real)
      const rules = await outerRules?.enter(join(root.folder, inner))
      const names = (await readdir(path)).filter((name) => !CLUTTER.test(name)).sort()
      if (names.length === 0) this.listing.emptyFolders.push({ ...this.#scope(root, inner, true), path })
      for (const name of names) await this.#addEntry(root, join(inner, name), rules)
    } catch (error) {
      this.#refuse(path, systemReason(error), this.#scope(root, inner, true))
    }
  }

  async #addEntry(root: Root, inner: string, rules: IgnoreRules | undefined): Promise<void> {
    const path = join(root.path, inner)
    const name = basename(inner)
    if (this.#excludes(path, inner)) return
    const stats = await (this.#options.followLinks ? stat : lstat)(path).catch((error: unknown) => {
      // It may have been a file or a folder, so its scope is a prefix that covers both.
      this.#refuse(path, systemReason(error), { ...this.#scope(root, inner, false), isFolder: true })
    })
    if (!stats || rules?.ignores(join(root.folder, inner), stats.isDirectory())) return
    if (stats.isDirectory()) return this.#addFolder(root, inner, rules)

    const format = formatOf(name)
    if (stats.isSymbolicLink()) this.#skip(path, 'links are not followed without --follow-links')
    else if (!stats.isFile()) this.#skip(path, 'it is a pipe or a device')
    else if (format === undefined) this.#skip(path, unreadReason(name))
    else if (PROJECT_FILE.test(name))
      this.#skip(path, 'it configures a project; name it directly to ingest it')
    else if (SECRETS_FILE.test(name))
      this.#skip(path, 'its name suggests secrets; name it directly to ingest it')
    else this.#addFile(root, path, inner, stats, format)
  }

  #addFile(root: Root, path: string, inner: string, stats: Stats, format: FileFormat): void {
    const absolute = join(root.folder, inner)
    if (this.#visited.has(absolute)) return
    this.#visited.add(absolute)
    this.listing.files.push({
      path,
      relativePath: portable(inner),
      qualifiedPath: portable(relative(this.#shared, absolute)),
      source: this.#scope(root, inner, false).source,
      format,
      sizeBytes: stats.size,
      stamp: `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`,
    })
  }

  /** People write a glob from inside the folder or from where they stand. */
  #excludes(path: string, inner: string): boolean {
    return this.#isExcluded(portable(inner)) || this.#isExcluded(portable(join(path)))
  }

  #scope(root: Root, inner: string, isFolder: boolean): SourceScope {
    const path = portable(inner) + (isFolder && inner !== '' ? '/' : '')
    return { source: sourceName(this.#options.sourceName ?? root.folder, path), isFolder }
  }

  #skip(path: string, reason: string): void {
    this.listing.notices.push({ kind: 'skipped', path, reason })
  }

  #refuse(path: string, reason: string, scope: SourceScope): void {
    this.listing.notices.push({ kind: 'refused', path, reason, scope })
  }
}

/** Finds the files to read, in a fixed order. A path that does not exist is an error before anything is done. */
export async function listSources(paths: readonly string[], options: ListingOptions = {}): Promise<Listing> {
  const roots = await Promise.all(paths.map(openRoot))
  const realFolder = (folder: string): Promise<string> => realpath(folder).catch(() => resolve(folder))
  const skippedFolders = await Promise.all((options.skipFolders ?? []).map(realFolder))
  const walk = new Walk(options, sharedFolder(roots.map((root) => root.folder)), skippedFolders)
  for (const root of roots) await walk.addRoot(root)
  return walk.listing
}
