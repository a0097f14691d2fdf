/** Turns a model's original files into a manifest and its parts. */
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { concatBytes, sha256Hex } from '../../../shared/base/bytes.ts'
import { NearsideError } from '../../../shared/base/errors.ts'
import {
  type BertShape,
  type FilePart,
  MODEL_FORMAT,
  type ModelManifest,
  manifestName,
} from '../../../shared/model/manifest.ts'
import type { RuntimeName } from '../../../shared/model/model.ts'
import { compileKernel } from '../load-model.ts'
import type { ModelSource } from '../source.ts'
import { BertTensors } from './bert-tensors.ts'
import { bertShapeOf, type DenseLayer, describeModel, type ModelDescription, readDense } from './describe.ts'
import { packBert } from './pack-bert.ts'
import { type PackedTokenizer, packTokenizer } from './pack-tokenizer.ts'
import { readWeights, SAFETENSORS_PATH } from './safetensors.ts'

/** In order of preference: int8 is a quarter of the size, and faster in WASM. */
const ONNX_PATHS = [
  'onnx/model_quantized.onnx',
  'onnx/model_int8.onnx',
  'onnx/model_quint8_avx2.onnx',
  'onnx/model.onnx',
  'model.onnx',
]

/** Well under the 25 MiB that Cloudflare allows an asset. */
const PART_BYTES_MAX = 8 * 2 ** 20

/** They need only wake the model's outsized activations, which any text does. Packing time grows with their tokens. */
const CALIBRATION_TEXTS = [
  'Where is it?',
  'In 1990, the small company opened two new offices and sold its old one.',
]

interface PackedNetwork {
  network: ModelManifest['network']
  sourcePath: string
  graph: Uint8Array
  weights: Uint8Array
  tokenPages?: Uint8Array[]
  classifier: DenseLayer[]
}

async function packTuned(
  source: ModelSource,
  model: ModelDescription,
  shape: BertShape,
  tokenizer: PackedTokenizer,
): Promise<PackedNetwork> {
  if (tokenizer.size > shape.vocabularySize) {
    throw new NearsideError(
      'unsupported_model',
      `The tokenizer of ${source.name} has ${tokenizer.size} tokens, but its config.json has vocab_size = ${shape.vocabularySize}. They belong to different models.`,
    )
  }
  const tensors = await readWeights(source)
  const isRoberta = model.config.model_type !== 'bert'
  const inputs = shape.width
  const classifier =
    model.task === 'cross-encoder'
      ? [
          readDense(tensors, isRoberta ? 'classifier.dense' : 'bert.pooler.dense', {
            inputs,
            outputs: inputs,
            activation: 'tanh',
          }),
          readDense(tensors, isRoberta ? 'classifier.out_proj' : 'classifier', {
            inputs,
            outputs: 1,
            activation: 'identity',
          }),
        ]
      : []
  const examples = CALIBRATION_TEXTS.map((text) => {
    const ids = Int32Array.from(tokenizer.encode(text).slice(0, shape.positions))
    return { ids, secondTextAt: ids.length, truncated: false }
  })
  const packed = await packBert(new BertTensors(tensors, shape), await compileKernel(), examples)
  return {
    network: { runtime: 'tuned', shape },
    sourcePath: SAFETENSORS_PATH,
    graph: new Uint8Array(0),
    ...packed,
    classifier,
  }
}

async function packOnnx(source: ModelSource): Promise<PackedNetwork | undefined> {
  for (const sourcePath of ONNX_PATHS) {
    if (!(await source.has(sourcePath))) continue
    const graph = await source.read(sourcePath)
    return { network: { runtime: 'onnx' }, sourcePath, graph, weights: new Uint8Array(0), classifier: [] }
  }
  return undefined
}

/**
 * An embedder gets the runtime asked for, since the edge's bundle holds only that one. A cross-encoder
 * runs in Node, where both are at hand, so it takes the other if it must.
 */
async function packNetwork(
  source: ModelSource,
  model: ModelDescription,
  wanted: RuntimeName | undefined,
  tokenizer: PackedTokenizer,
): Promise<PackedNetwork> {
  const order: RuntimeName[] = wanted === 'onnx' ? ['onnx', 'tuned'] : ['tuned', 'onnx']
  const reasons: string[] = []
  for (const runtime of wanted && model.task === 'embedder' ? [wanted] : order) {
    if (runtime === 'onnx') {
      const packed = await packOnnx(source)
      if (packed) return packed
      reasons.push(`The onnx runtime needs one of ${ONNX_PATHS.join(', ')}, and it has none.`)
      continue
    }
    const shape = bertShapeOf(model)
    if ('reason' in shape) reasons.push(`The tuned runtime runs BERT encoders, but ${shape.reason}.`)
    else if (await source.has(SAFETENSORS_PATH)) return packTuned(source, model, shape, tokenizer)
    else reasons.push(`The tuned runtime needs ${SAFETENSORS_PATH}, and it has none.`)
  }
  if (reasons.length === 1) reasons.push(`Try --runtime ${order[1]}.`)
  throw new NearsideError('unsupported_model', `The model ${source.name} cannot be run. ${reasons.join(' ')}`)
}

/** An ONNX file beside safetensors is taken to be their export, so both runtimes get the same fingerprint. */
async function fingerprintOf(
  source: ModelSource,
  model: ModelDescription,
  networkPath: string,
): Promise<string> {
  return sha256Hex(
    JSON.stringify([
      (await source.hash(SAFETENSORS_PATH)) ?? (await source.hash(networkPath)),
      await source.hash('tokenizer.json'),
      model.lowercase,
      model.pooling,
      model.prefixes.query,
      model.prefixes.passage,
      model.projection.map(({ sha256, shape }) => [sha256, shape.activation]),
    ]),
  )
}

function cut(file: Uint8Array): Uint8Array[] {
  const length = Math.ceil(file.length / PART_BYTES_MAX)
  return Array.from({ length }, (_, at) => file.subarray(at * PART_BYTES_MAX, (at + 1) * PART_BYTES_MAX))
}

async function writeParts(folder: string, stem: string, pieces: Uint8Array[]): Promise<FilePart[]> {
  const parts: FilePart[] = []
  for (const bytes of pieces) {
    const name = `${stem}-${parts.length}.bin`
    await writeFile(join(folder, name), bytes, { flush: true })
    parts.push({ name, bytes: bytes.length, sha256: await sha256Hex(bytes) })
  }
  return parts
}

export async function packModel(
  source: ModelSource,
  wanted: RuntimeName | undefined,
  folder: string,
): Promise<ModelManifest> {
  const model = await describeModel(source)
  const tokenizer = await packTokenizer(source)
  const {
    network,
    sourcePath,
    graph,
    weights,
    tokenPages = [],
    classifier,
  } = await packNetwork(source, model, wanted, tokenizer)
  const head = [...model.projection, ...classifier]
  const headFile = concatBytes(
    head.flatMap((layer) => [layer.weights, layer.biases]).map(({ buffer }) => new Uint8Array(buffer)),
  )
  const write = (kind: string, file: Uint8Array): Promise<FilePart[]> =>
    writeParts(folder, `${network.runtime}-${kind}`, cut(file))

  const manifest: ModelManifest = {
    format: MODEL_FORMAT,
    name: source.name,
    fingerprint: await fingerprintOf(source, model, sourcePath),
    task: model.task,
    pooling: model.pooling,
    dimension: model.task === 'cross-encoder' ? 1 : (head.at(-1)?.shape.outputs ?? model.width),
    prefixes: model.prefixes,
    tokensMax: model.tokensMax,
    tokenizer: { ...tokenizer.description, lowercase: model.lowercase },
    network,
    head: head.map((layer) => layer.shape),
    files: {
      tokenizer: await write('tokenizer', tokenizer.file),
      graph: await write('graph', graph),
      weights: await write('weights', weights),
      head: await write('head', headFile),
      tokenPages: await writeParts(folder, `${network.runtime}-tokens`, tokenPages),
    },
  }
  await writeFile(join(folder, manifestName(network.runtime)), `${JSON.stringify(manifest, null, 2)}\n`, {
    flush: true,
  })
  return manifest
}
