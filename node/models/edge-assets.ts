import { mkdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import writeFileAtomic from 'write-file-atomic'
import { manifestName } from '../../shared/model/manifest.ts'
import { expectTask, type PreparedModel } from './prepared-model.ts'

/** Puts an embedder where the Worker's `loadModel` looks for it: `assetsDir/models/<fingerprint>/`. */
export async function installEdgeModel(prepared: PreparedModel, assetsDir: string): Promise<void> {
  expectTask(prepared, 'embedder')
  const target = join(assetsDir, 'models', prepared.identity.fingerprint)
  await mkdir(target, { recursive: true })
  const parts = Object.values(prepared.manifest.files).flat()
  // The manifest comes last: an edge that is already serving the folder never reads half a file.
  for (const name of [...parts.map((part) => part.name), manifestName(prepared.runtime)]) {
    await writeFileAtomic(join(target, name), await readFile(join(prepared.folder, name)))
  }
}
