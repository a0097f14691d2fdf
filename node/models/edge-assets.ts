import { statSync } from 'node:fs'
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
  const manifest = manifestName(prepared.runtime)
  const text = await readFile(join(prepared.folder, manifest), 'utf8')
  const isWhole = parts.every(
    ({ name, bytes }) => statSync(join(target, name), { throwIfNoEntry: false })?.size === bytes,
  )
  if (isWhole && (await readFile(join(target, manifest), 'utf8').catch(() => '')) === text) return
  // The manifest comes last: an edge that is already serving the folder never reads half a model.
  for (const name of [...parts.map((part) => part.name), manifest]) {
    await writeFileAtomic(join(target, name), await readFile(join(prepared.folder, name)))
  }
}
