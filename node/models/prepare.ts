import { existsSync, statSync } from 'node:fs'
import { mkdir, mkdtemp, readFile, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { sha256Hex } from '../../shared/base/bytes.ts'
import { assert, hasCode } from '../../shared/base/errors.ts'
import { identityOf } from '../../shared/model/loaded-model.ts'
import { MODEL_FORMAT, manifestName, parseManifest } from '../../shared/model/manifest.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { userCachePath } from '../system/user-cache.ts'
import type { PreparedModel } from './prepared-model.ts'
import { type ModelSource, openSource } from './source.ts'

export { loadTokenizer, type PreparedModel } from './prepared-model.ts'
export { DEFAULT_EMBEDDER, DEFAULT_RERANKER } from './presets.ts'

export interface PrepareOptions {
  /**
   * By default, the tuned runtime if it supports the model. A cross-encoder that lacks the files for the
   * runtime named gets the other; `PreparedModel.runtime` tells.
   */
  runtime?: RuntimeName
}

/** Nothing, unless the folder has a readable manifest and every part at its full size. */
async function readPrepared(folder: string): Promise<PreparedModel | undefined> {
  const runtime = (['tuned', 'onnx'] as const).find((name) => existsSync(join(folder, manifestName(name))))
  if (!runtime) return undefined
  try {
    const path = join(folder, manifestName(runtime))
    const manifest = parseManifest(await readFile(path, 'utf8'), path)
    const whole = Object.values(manifest.files)
      .flat()
      .every(({ name, bytes }) => statSync(join(folder, name), { throwIfNoEntry: false })?.size === bytes)
    return whole ? { folder, runtime, identity: identityOf(manifest), manifest } : undefined
  } catch (error) {
    if (hasCode(error, 'corrupt_data')) return undefined
    throw error
  }
}

/** Packs beside `folder` and renames, so that when processes race, one wins and none sees half a model. */
async function packInto(
  folder: string,
  source: ModelSource,
  runtime: RuntimeName | undefined,
): Promise<void> {
  const { packModel } = await import('./packing/pack-model.ts')
  await mkdir(dirname(folder), { recursive: true })
  const draft = await mkdtemp(`${folder}.partial-`)
  try {
    await packModel(source, runtime, draft)
    if (existsSync(folder) && !(await readPrepared(folder)))
      await rm(folder, { recursive: true, force: true })
    await rename(draft, folder).catch((error) => {
      if (!existsSync(folder)) throw error
    })
  } finally {
    await rm(draft, { recursive: true, force: true })
  }
}

/** Fetches and packs a model, once for each user: later calls need no network. */
export async function prepareModel(
  nameOrFolder: string,
  { runtime }: PrepareOptions = {},
): Promise<PreparedModel> {
  const source = await openSource(nameOrFolder)
  const key = await sha256Hex(JSON.stringify([MODEL_FORMAT, runtime, await source.version()]))
  const folder = userCachePath('models', 'prepared', `${source.label}-${key.slice(0, 16)}`)
  const cached = await readPrepared(folder)
  if (cached) return cached
  await packInto(folder, source, runtime)
  const prepared = await readPrepared(folder)
  assert(prepared, 'a model just packed is whole')
  return prepared
}
