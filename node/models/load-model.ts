import { readFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { tunedLoader } from '../../shared/model/bert/load.ts'
import { LoadedModel, type NetworkLoader } from '../../shared/model/loaded-model.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { onnxLoader } from '../../shared/model/onnx/network.ts'
import { packagePath } from '../system/package-path.ts'
import { GRAPH_FILE } from './native/bert-graph.ts'
import type { NativeSetup } from './native/prepare-native.ts'
import { folderParts, type PreparedModel } from './prepared-model.ts'

export async function compileKernel(): Promise<WebAssembly.Module> {
  return WebAssembly.compile(await readFile(packagePath('dist/wasm/model.wasm')))
}

async function wasmLoader(runtime: RuntimeName): Promise<NetworkLoader> {
  if (runtime === 'tuned') return tunedLoader(await compileKernel())
  const ort = await import('onnxruntime-web')
  // The pool supplies the parallelism, one text to a core.
  ort.env.wasm.numThreads = 1
  return onnxLoader({ ort })
}

function nativeLoader({ packageFolder, device, graphFolder }: NativeSetup): NetworkLoader {
  // It reads this as it loads, and otherwise reports its use to its makers.
  process.env.ORT_DISABLE_TELEMETRY = '1'
  return onnxLoader({
    ort: createRequire(import.meta.url)(packageFolder),
    graphPath: graphFolder && join(graphFolder, GRAPH_FILE),
    // Memory patterns are planned for each length of text, and would pile up.
    options: {
      executionProviders: [device],
      intraOpNumThreads: 1,
      interOpNumThreads: 1,
      enableMemPattern: false,
    },
  })
}

/** Loads a model into the calling thread, which its runs then block. Servers use `pool.ts` instead. */
export async function loadInThisThread(prepared: PreparedModel, native?: NativeSetup): Promise<LoadedModel> {
  const loader = native ? nativeLoader(native) : await wasmLoader(prepared.runtime)
  return LoadedModel.load(prepared.manifest, folderParts(prepared.folder), loader)
}
