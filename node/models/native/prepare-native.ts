import { writeFile } from 'node:fs/promises'
import { isAbsolute, join } from 'node:path'
import { ensureFolder } from '../../system/ensure-folder.ts'
import type { PreparedModel } from '../prepared-model.ts'
import type { Device } from '../settings.ts'
import { openSource } from '../source.ts'
import { ARCHIVES_FOLDER, ensureOnnxRuntime } from './install.ts'

/** Raise this when the graph changes. */
const GRAPH_VERSION = 2

export interface NativeSetup {
  packageFolder: string
  device: Exclude<Device, 'wasm'>
  /** Absent for a model that came as ONNX. */
  graphFolder?: string
}

async function writeGraph(
  { source, manifest }: PreparedModel,
  onGpu: boolean,
  folder: string,
): Promise<void> {
  if (manifest.network.runtime !== 'tuned') return
  const { BertTensors } = await import('../packing/bert-tensors.ts')
  const { readWeights } = await import('../packing/safetensors.ts')
  const { bertGraph } = await import('./bert-graph.ts')
  const { inFloats, withOneScale } = await import('./matrix-products.ts')
  const files = bertGraph(
    new BertTensors(await readWeights(await openSource(source)), manifest.network.shape),
    {
      // An embedder's vectors must agree with the edge's. A reranker need only keep the order. A GPU has no int8 kernel.
      product: onGpu || manifest.task === 'embedder' ? inFloats : withOneScale,
      firstRowOnly: manifest.pooling === 'cls',
    },
  )
  for (const [name, bytes] of Object.entries(files))
    await writeFile(join(folder, name), bytes, { flush: true })
}

/** Fetches the runtime and writes the model's graph, each once. */
export async function prepareNative(
  prepared: PreparedModel,
  device: NativeSetup['device'],
): Promise<NativeSetup> {
  const pulled = isAbsolute(prepared.source) ? join(prepared.source, '..', ARCHIVES_FOLDER) : undefined
  const packageFolder = await ensureOnnxRuntime(device === 'cuda', pulled)
  if (prepared.runtime === 'onnx') return { packageFolder, device }
  const onGpu = device !== 'cpu'
  const graphFolder = join(prepared.folder, `native-${onGpu ? 'gpu' : 'cpu'}-${GRAPH_VERSION}`)
  await ensureFolder(graphFolder, (draft) => writeGraph(prepared, onGpu, draft))
  return { packageFolder, device, graphFolder }
}
