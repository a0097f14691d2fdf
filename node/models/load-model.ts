import { readFile } from 'node:fs/promises'
import { tunedLoader } from '../../shared/model/bert/load.ts'
import { LoadedModel, type NetworkLoader } from '../../shared/model/loaded-model.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { onnxLoader } from '../../shared/model/onnx/network.ts'
import { packagePath } from '../system/package-path.ts'
import { folderParts, type PreparedModel } from './prepared-model.ts'

export async function compileKernel(): Promise<WebAssembly.Module> {
  return WebAssembly.compile(await readFile(packagePath('dist/wasm/model.wasm')))
}

async function networkLoader(runtime: RuntimeName): Promise<NetworkLoader> {
  if (runtime === 'tuned') return tunedLoader(await compileKernel())
  const ort = await import('onnxruntime-web')
  // The pool supplies the parallelism, one text to a thread.
  ort.env.wasm.numThreads = 1
  return onnxLoader({ ort })
}

/** Loads a model into the calling thread, which its runs then block. Servers use `pool.ts` instead. */
export async function loadInThisThread(prepared: PreparedModel): Promise<LoadedModel> {
  return LoadedModel.load(
    prepared.manifest,
    folderParts(prepared.folder),
    await networkLoader(prepared.runtime),
  )
}
