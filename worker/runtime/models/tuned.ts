import kernel from '../../../dist/wasm/model.wasm'
import { tunedLoader } from '../../../shared/model/bert/load.ts'
import { loadFromAssets } from './asset-model.ts'
import type { EdgeModel, ModelAssets } from './edge-model.ts'

export function loadModel(assets: ModelAssets, fingerprint: string): Promise<EdgeModel> {
  return loadFromAssets(assets, fingerprint, 'tuned', tunedLoader(kernel))
}
