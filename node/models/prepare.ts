import { existsSync, statSync } from 'node:fs'
import { readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { sha256Hex } from '../../shared/base/bytes.ts'
import { assert, hasCode } from '../../shared/base/errors.ts'
import { identityOf } from '../../shared/model/loaded-model.ts'
import { MODEL_FORMAT, manifestName, parseManifest } from '../../shared/model/manifest.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { ensureFolder } from '../system/ensure-folder.ts'
import { userCachePath } from '../system/user-cache.ts'
import type { PreparedModel } from './prepared-model.ts'
import { openSource } from './source.ts'

export { loadTokenizer, type PreparedModel } from './prepared-model.ts'
export { DEFAULT_EMBEDDER, DEFAULT_RERANKER } from './presets.ts'

/** Raise this to have models packed again, when the packer has improved within one format. */
const PACKER_VERSION = 2

export interface PrepareOptions {
  /**
   * By default, the tuned runtime if it supports the model. A cross-encoder that lacks the files for the
   * runtime named gets the other; `PreparedModel.runtime` tells.
   */
  runtime?: RuntimeName
}

/** Nothing, unless the folder has a readable manifest and every part at its full size. */
async function readPrepared(folder: string, source: string): Promise<PreparedModel | undefined> {
  const runtime = (['tuned', 'onnx'] as const).find((name) => existsSync(join(folder, manifestName(name))))
  if (!runtime) return undefined
  try {
    const path = join(folder, manifestName(runtime))
    const manifest = parseManifest(await readFile(path, 'utf8'), path)
    const whole = Object.values(manifest.files)
      .flat()
      .every(({ name, bytes }) => statSync(join(folder, name), { throwIfNoEntry: false })?.size === bytes)
    return whole ? { folder, source, runtime, identity: identityOf(manifest), manifest } : undefined
  } catch (error) {
    if (hasCode(error, 'corrupt_data')) return undefined
    throw error
  }
}

/** Fetches and packs a model, once for each user: later calls need no network. */
export async function prepareModel(
  nameOrFolder: string,
  { runtime }: PrepareOptions = {},
): Promise<PreparedModel> {
  const source = await openSource(nameOrFolder)
  const key = await sha256Hex(JSON.stringify([MODEL_FORMAT, PACKER_VERSION, runtime, await source.version()]))
  const folder = userCachePath('models', 'prepared', `${source.label}-${key.slice(0, 16)}`)
  const origin = source.folder ?? nameOrFolder
  const wasThere = existsSync(folder)
  const cached = await readPrepared(folder, origin)
  if (cached) return cached
  if (wasThere) await rm(folder, { recursive: true, force: true })
  const { packModel } = await import('./packing/pack-model.ts')
  await ensureFolder(folder, (draft) => packModel(source, runtime, draft))
  const prepared = await readPrepared(folder, origin)
  assert(prepared, 'a model just packed is whole')
  return prepared
}
