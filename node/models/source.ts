/** A model's original files, in Hugging Face's layout, from a folder or from the hub through the user's cache. */
import { createHash } from 'node:crypto'
import { existsSync, readFileSync, statSync } from 'node:fs'
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises'
import { dirname, join, resolve } from 'node:path'
import { z } from 'zod'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { userCachePath } from '../system/user-cache.ts'
import { downloadHubFile, findHubFile, wrongHash } from './hub.ts'
import { findPreset, type HubRepository, PRESETS, type Preset } from './presets.ts'
import { type ModelSettings, SETTINGS_FILE, settingsSchema } from './settings.ts'

const HUB_NAME = /^(\w[\w.-]*\/\w[\w.-]*)(?:@(\w[\w.-]*))?$/

export abstract class ModelSource {
  readonly name: string
  readonly settings: ModelSettings
  /** Set where the user named a folder. */
  declare readonly folder?: string
  /** The SHA-256 of each file read so far. */
  readonly hashes = new Map<string, string>()

  constructor(name: string, settings: ModelSettings) {
    this.name = name
    this.settings = settings
  }

  /** The name, fit to be a folder's. */
  get label(): string {
    return (
      this.name
        .replace(/[^\w.-]+/g, '--')
        .slice(-64)
        .replace(/^\W+/, '') || 'model'
    )
  }

  /** Changes whenever the files may have. It needs no network. */
  abstract version(): Promise<string>
  abstract has(path: string): Promise<boolean>
  /** Where a file that the model has is on disk, fetched if need be. */
  abstract locate(path: string): Promise<string>

  /** The SHA-256 that a file must have, where that is known. */
  protected pinnedHash(path: string): string | undefined {
    return this.settings.sha256?.[path]
  }

  /** A file's SHA-256, if the model has it; without a download where possible. */
  async hash(path: string): Promise<string | undefined> {
    const known = (): string | undefined => this.hashes.get(path) ?? this.pinnedHash(path)
    // Asking the hub for a large file also brings its hash.
    if (!known() && (await this.has(path)) && !known()) await this.read(path)
    return known()
  }

  async read(path: string): Promise<Buffer> {
    if (!(await this.has(path))) {
      throw new NearsideError(
        'model_missing',
        `The model ${this.name} has no ${path}. Check its name or folder.`,
      )
    }
    const file = await this.locate(path)
    const bytes = await readFile(file)
    const actual = createHash('sha256').update(bytes).digest('hex')
    const pinned = this.pinnedHash(path)
    if (pinned && actual !== pinned) throw wrongHash(file, actual, pinned)
    this.hashes.set(path, actual)
    return bytes
  }

  async json<Value>(path: string, schema: z.ZodType<Value>): Promise<Value> {
    return parseJson(await this.read(path), schema, `${path} of ${this.name}`)
  }

  async optionalJson<Value>(path: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
    return (await this.has(path)) ? this.json(path, schema) : undefined
  }
}

function parseJson<Value>(bytes: Buffer, schema: z.ZodType<Value>, origin: string): Value {
  try {
    return schema.parse(JSON.parse(new TextDecoder().decode(bytes)))
  } catch (cause) {
    if (!(cause instanceof z.ZodError)) {
      throw new NearsideError('corrupt_data', `${origin} is not JSON: ${messageOf(cause)}.`, { cause })
    }
    const [{ path, message }] = cause.issues
    throw new NearsideError(
      'unsupported_model',
      `${origin} cannot be used: ${[...path, ` ${message}`].join(':').trim()}.`,
    )
  }
}

class FolderSource extends ModelSource {
  override readonly folder: string

  constructor(name: string, folder: string, settings: ModelSettings) {
    super(settings.name ?? name, settings)
    this.folder = folder
  }

  async version(): Promise<string> {
    const paths = (await readdir(this.folder, { recursive: true })).filter((path) =>
      /\.(json|safetensors|onnx)$/.test(path),
    )
    const stamps = paths.sort().map((path) => {
      const stats = statSync(join(this.folder, path), { throwIfNoEntry: false })
      return [path, stats?.size, stats?.ctimeMs]
    })
    return JSON.stringify([this.folder, this.name, stamps])
  }

  async has(path: string): Promise<boolean> {
    return existsSync(join(this.folder, path))
  }

  async locate(path: string): Promise<string> {
    return join(this.folder, path)
  }
}

class HubSource extends ModelSource {
  readonly #preset: Omit<Preset, 'summary'>
  readonly #folder: string
  readonly #found = new Set<string>()

  constructor(preset: Omit<Preset, 'summary'>) {
    super(preset.name, preset.settings)
    this.#preset = preset
    this.#folder = userCachePath('models', 'hub', preset.name.replace('/', '--'), preset.revision ?? 'main')
  }

  async version(): Promise<string> {
    return JSON.stringify([this.name, this.#preset.revision, this.#preset.onnx, this.settings])
  }

  async has(path: string): Promise<boolean> {
    const local = join(this.#folder, path)
    if (existsSync(local) || this.#found.has(path)) return true
    if (existsSync(`${local}.absent`)) return false
    const found = await findHubFile(await this.#repository(path), path)
    if (found?.sha256) await this.#note(`${path}.sha256`, found.sha256)
    if (found) this.#found.add(path)
    // Remembered, so that the model can be prepared again offline; but not for a name that may be mistyped.
    else if (existsSync(join(this.#folder, 'config.json'))) await this.#note(`${path}.absent`, '')
    return found !== undefined
  }

  async locate(path: string): Promise<string> {
    const local = join(this.#folder, path)
    if (existsSync(local)) return local
    await downloadHubFile(await this.#repository(path), path, this.pinnedHash(path), local)
    return local
  }

  /** Without a preset, a file is pinned to the hash that the hub first gave for it. */
  protected override pinnedHash(path: string): string | undefined {
    const noted = join(this.#folder, `${path}.sha256`)
    return super.pinnedHash(path) ?? ((existsSync(noted) && readFileSync(noted, 'utf8')) || undefined)
  }

  override async read(path: string): Promise<Buffer> {
    const wasCached = existsSync(join(this.#folder, path))
    try {
      return await super.read(path)
    } catch (error) {
      if (!wasCached) throw error
      // The cached copy has gone bad, and can be fetched again.
      await rm(join(this.#folder, path), { force: true })
      return super.read(path)
    }
  }

  /** An unpinned model stays at the commit first seen, so that its files always belong together. */
  async #repository(path: string): Promise<HubRepository> {
    const { name, revision, onnx } = this.#preset
    if (onnx && path.startsWith('onnx/')) return onnx
    if (revision) return { name, revision }
    const noted = await readFile(join(this.#folder, 'commit'), 'utf8').catch(() => '')
    const commit = noted || (await findHubFile({ name }, 'config.json'))?.commit
    if (commit && !noted) await this.#note('commit', commit)
    return { name, revision: commit }
  }

  async #note(path: string, text: string): Promise<void> {
    await mkdir(dirname(join(this.#folder, path)), { recursive: true })
    await writeFile(join(this.#folder, path), text)
  }
}

/** A folder wins over a hub name that is spelt the same. A hub name may end in `@revision`. */
export async function openSource(nameOrFolder: string): Promise<ModelSource> {
  const folder = resolve(nameOrFolder)
  if (nameOrFolder !== '' && statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    const file = join(folder, SETTINGS_FILE)
    const settings = existsSync(file) ? parseJson(await readFile(file), settingsSchema, file) : {}
    return new FolderSource(nameOrFolder, folder, settings)
  }
  const [, name = nameOrFolder, revision] = HUB_NAME.exec(nameOrFolder) ?? []
  const preset = findPreset(name)
  if (preset && (revision ?? preset.revision) === preset.revision) return new HubSource(preset)
  if (HUB_NAME.test(nameOrFolder))
    return new HubSource({ name, revision, settings: { ...preset?.settings, sha256: {} } })
  throw new NearsideError(
    'model_missing',
    `The model "${nameOrFolder}" is neither a folder nor a hub name such as ${PRESETS[0].name}.`,
  )
}
