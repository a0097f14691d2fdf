import { join } from 'node:path'
import { installEdgeModel } from '../../node/models/edge-assets.ts'
import type { PreparedModel } from '../../node/models/prepared-model.ts'
import { manifestName } from '../../shared/model/manifest.ts'
import { ASSETS, type OutputFolder } from './output-folder.ts'

const MODELS = join(ASSETS, 'models')

/** Adds the models to the assets. The function returned removes the files of any other model or runtime. */
export async function installModels(
  output: OutputFolder,
  models: readonly PreparedModel[],
): Promise<() => Promise<void>> {
  for (const model of models) await installEdgeModel(model, output.path(ASSETS))
  return async () => {
    await output.keepOnly(
      MODELS,
      models.map(({ identity }) => identity.fingerprint),
    )
    for (const { identity, manifest, runtime } of models) {
      const parts = Object.values(manifest.files).flatMap((file) => file.map(({ name }) => name))
      await output.keepOnly(join(MODELS, identity.fingerprint), [manifestName(runtime), ...parts])
    }
  }
}
