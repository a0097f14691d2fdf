import { assert } from '../../base/errors.ts'
import type { NetworkLoader } from '../loaded-model.ts'
import { readParts } from '../parts.ts'
import { BertEncoder } from './encoder.ts'

/** The tuned runtime. `kernel` is `dist/wasm/model.wasm`, compiled. */
export function tunedLoader(kernel: WebAssembly.Module): NetworkLoader {
  return async ({ network, pooling, files }, source) => {
    assert(network.runtime === 'tuned', 'the model was prepared for this runtime')
    const encoder = new BertEncoder(kernel, network.shape, pooling === 'cls')
    await readParts(source, files.weights, encoder.weights)
    return encoder
  }
}
