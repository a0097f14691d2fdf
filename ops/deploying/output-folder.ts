import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs'
import { copyFile, mkdir, readdir, rm, writeFile } from 'node:fs/promises'
import { isAbsolute, join, relative, resolve, sep } from 'node:path'
import writeFileAtomic from 'write-file-atomic'
import { z } from 'zod'
import { readJsonFile } from '../../node/system/json-file.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { requireReadable } from '../../shared/base/format-version.ts'

const FORMAT = 1
const MARKER = '.nearside-build.json'
/** Model weights and secrets do not belong in a repository. */
const GITIGNORE = '/assets/\n/worker/\n/.wrangler/\n/.dev.vars\n/secrets.json*\n'

export const ASSETS = 'assets'
export const WORKER = 'worker'
export const WRANGLER_CONFIG = 'wrangler.toml'
export const SECRETS_FILE = 'secrets.json'

const markerSchema = z.object({ format: z.int(), kind: z.string() })

export type BuildKind = 'site' | 'live edge'

/** The `--out` folder. A build replaces things only in `worker/` and `assets/`, and only if a build made them. */
export class OutputFolder {
  readonly root: string
  readonly #kind: BuildKind

  /** Changes nothing, so that a build that fails early leaves no trace. */
  constructor(root: string, kind: BuildKind) {
    if (root === '') throw new NearsideError('invalid_request', '--out must name a folder.')
    this.root = resolve(root)
    this.#kind = kind
    const refuse = (problem: string): never => {
      throw new NearsideError('invalid_request', `${root} ${problem}; choose another --out.`)
    }
    const stats = statSync(this.root, { throwIfNoEntry: false })
    if (stats === undefined) return
    if (!stats.isDirectory()) refuse('is a file')
    const found = OutputFolder.kindOf(this.root)
    if (found === undefined && readdirSync(this.root).some((name) => name !== '.DS_Store')) {
      refuse('holds files that `nearside build` did not make')
    }
    if (found !== undefined && found !== kind) refuse(`holds a ${found}, not a ${kind}`)
  }

  static kindOf(root: string): string | undefined {
    const marker = readJsonFile(join(root, MARKER), markerSchema)
    if (marker !== null) requireReadable(`folder ${root}`, marker.format, FORMAT)
    return marker?.kind
  }

  path(...segments: string[]): string {
    return join(this.root, ...segments)
  }

  contains(path: string): boolean {
    if (!existsSync(this.root) || !existsSync(path)) return false
    const inner = relative(realpathSync(this.root), realpathSync(path))
    // It is absolute when the two are on different drives.
    return inner.split(sep)[0] !== '..' && !isAbsolute(inner)
  }

  read(name: string): string | undefined {
    return existsSync(this.path(name)) ? readFileSync(this.path(name), 'utf8') : undefined
  }

  async create(): Promise<void> {
    await mkdir(this.root, { recursive: true })
    await writeFile(this.path(MARKER), `${JSON.stringify({ format: FORMAT, kind: this.#kind })}\n`)
    if (!existsSync(this.path('.gitignore'))) await writeFile(this.path('.gitignore'), GITIGNORE)
  }

  /** In one step, so that an interrupted build leaves the earlier file whole. */
  async replace(name: string, text: string, mode?: number): Promise<void> {
    await writeFileAtomic(this.path(name), text, { mode })
  }

  /** Copies a folder of `dist/worker`, with `preamble` at the top of its script. */
  async installWorker(bundle: string, preamble = ''): Promise<void> {
    const names = await readdir(bundle)
    await mkdir(this.path(WORKER), { recursive: true })
    for (const name of names.filter((name) => name.endsWith('.wasm'))) {
      await copyFile(join(bundle, name), this.path(WORKER, name))
    }
    await this.replace(join(WORKER, 'index.js'), preamble + readFileSync(join(bundle, 'index.js'), 'utf8'))
    await this.keepOnly(WORKER, names)
  }

  async keepOnly(folder: string, names: readonly string[]): Promise<void> {
    for (const name of await readdir(this.path(folder))) {
      if (!names.includes(name)) await rm(this.path(folder, name), { recursive: true, force: true })
    }
  }
}
