import binary from 'onnxruntime-web/ort-wasm-simd-threaded.wasm'
import * as ort from 'onnxruntime-web/wasm'
import { onnxLoader } from '../../../shared/model/onnx/network.ts'
import { loadFromAssets } from './asset-model.ts'
import type { EdgeModel, ModelAssets } from './edge-model.ts'

const placeholder = new Uint8Array(1)
let memory: WebAssembly.Memory | undefined

/**
 * onnxruntime-web insists on compiling its WASM from bytes, which a Worker may not do. It is given a
 * placeholder for them, and its one call to `WebAssembly.instantiate` gets the imported module instead.
 */
function supplyCompiledModule(): void {
  const { instantiate } = WebAssembly
  async function intercept(source: WebAssembly.Module, imports: WebAssembly.Imports): Promise<unknown> {
    if (source instanceof WebAssembly.Module) return instantiate(source, imports)
    Object.assign(WebAssembly, { instantiate })
    memory = Object.values(imports)
      .flatMap((namespace) => Object.values(namespace))
      .find((value) => value instanceof WebAssembly.Memory)
    return { module: binary, instance: new WebAssembly.Instance(binary, imports) }
  }
  Object.assign(WebAssembly, { instantiate: intercept })
  ort.env.wasm.wasmBinary = placeholder
  ort.env.wasm.numThreads = 1
}

export function loadModel(assets: ModelAssets, fingerprint: string): Promise<EdgeModel> {
  if (ort.env.wasm.wasmBinary !== placeholder) supplyCompiledModule()
  const runtime = { ort, memoryBytes: (): number => memory?.buffer.byteLength ?? 0 }
  return loadFromAssets(assets, fingerprint, 'onnx', onnxLoader(runtime))
}
