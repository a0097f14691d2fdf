import { existsSync } from 'node:fs'
import { copyFile, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { NearsideError } from '../../shared/base/errors.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { packModel } from './packing/pack-model.ts'
import { SAFETENSORS_PATH } from './packing/safetensors.ts'
import { type ModelSettings, SETTINGS_FILE } from './settings.ts'
import { openSource } from './source.ts'

export interface PulledModel {
  name: string
  folder: string
  runtime: RuntimeName
  fingerprint: string
}

/**
 * Copies the files that a model needs into a folder of `parent`, with their hashes. They are the originals
 * and not the packed form, so the folder outlasts an upgrade that changes the format.
 */
export async function pullModel(name: string, parent: string, runtime?: RuntimeName): Promise<PulledModel> {
  const source = await openSource(name)
  const folder = resolve(parent, source.label)
  if (existsSync(folder) && !existsSync(join(folder, SETTINGS_FILE))) {
    throw new NearsideError(
      'invalid_request',
      `${folder} exists and was not made by \`nearside models pull\`. Choose another --out.`,
    )
  }
  // A trial packing shows which files are needed, and that they work, while there is still a network.
  const trial = await mkdtemp(join(tmpdir(), 'nearside-model-'))
  const manifest = await packModel(source, runtime, trial).finally(() =>
    rm(trial, { recursive: true, force: true }),
  )

  // The weights' hash is part of the fingerprint even where only their ONNX export is copied.
  const weights = await source.hash(SAFETENSORS_PATH)
  const earlier = existsSync(folder) ? (await openSource(folder)).settings : {}
  const sha256 = {
    ...earlier.sha256,
    ...(weights && { [SAFETENSORS_PATH]: weights }),
    ...Object.fromEntries(source.hashes),
  }
  const settings: ModelSettings = { ...source.settings, ...earlier, format: 1, name: source.name, sha256 }
  await mkdir(folder, { recursive: true })
  await writeFile(join(folder, SETTINGS_FILE), `${JSON.stringify(settings, null, 2)}\n`)
  for (const path of source.hashes.keys()) {
    await mkdir(dirname(join(folder, path)), { recursive: true })
    await copyFile(await source.locate(path), join(folder, path))
  }
  return { name: source.name, folder, runtime: manifest.network.runtime, fingerprint: manifest.fingerprint }
}
