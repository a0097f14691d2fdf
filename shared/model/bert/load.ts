import { assert } from '../../base/errors.ts'
import type { NetworkLoader } from '../loaded-model.ts'
import { readParts } from '../parts.ts'
import { BertEncoder } from './encoder.ts'
import { layOutBert } from './layout.ts'
import { TokenPages } from './token-pages.ts'

/** The tuned runtime. `kernel` is `dist/wasm/model.wasm`, compiled. */
export function tunedLoader(kernel: WebAssembly.Module): NetworkLoader {
  return async ({ network, pooling, files }, source) => {
    assert(network.runtime === 'tuned', 'the model was prepared for this runtime')
    const encoder = new BertEncoder(kernel, network.shape, pooling === 'cls')
    await readParts(source, files.weights, encoder.weights)
    if (!network.shape.paged) return encoder
    const pages = new TokenPages(source, files.tokenPages, layOutBert(network.shape).words.rowBytes)
    return {
      bytes: encoder.bytes + pages.bytes,
      fetchRows: (ids) => pages.rowsOf(ids),
      run: async (input, read) =>
        encoder.run({ ...input, rows: input.rows ?? (await pages.rowsOf(input.ids)) }, read),
    }
  }
}
