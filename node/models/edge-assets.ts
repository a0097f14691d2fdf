import { copyFile, mkdir, rename } from 'node:fs/promises'
import { join } from 'node:path'
import { randomHex } from '../../shared/base/bytes.ts'
import { manifestName } from '../../shared/model/manifest.ts'
import { expectTask, type PreparedModel } from './prepared-model.ts'

/** Puts an embedder where the Worker's `loadModel` looks for it: `assetsDir/models/<fingerprint>/`. */
export async function installEdgeModel(prepared: PreparedModel, assetsDir: string): Promise<void> {
  expectTask(prepared, 'embedder')
  const target = join(assetsDir, 'models', prepared.identity.fingerprint)
  await mkdir(target, { recursive: true })
  const parts = Object.values(prepared.manifest.files).flat()
  // Renamed into place, and the manifest last: an edge that is already serving the folder never reads half a file.
  for (const name of [...parts.map((part) => part.name), manifestName(prepared.runtime)]) {
    const partial = join(target, `${name}.${randomHex(6)}.partial`)
    await copyFile(join(prepared.folder, name), partial)
    await rename(partial, join(target, name))
  }
}
