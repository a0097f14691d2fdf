/** Loads a prepared model from the Worker's static assets, for either runtime. */
import { NearsideError } from '../../../shared/base/errors.ts'
import { identityOf, LoadedModel, type NetworkLoader } from '../../../shared/model/loaded-model.ts'
import { manifestName, parseManifest } from '../../../shared/model/manifest.ts'
import type { RuntimeName } from '../../../shared/model/model.ts'
import type { EdgeModel, ModelAssets } from './edge-model.ts'

const READ_BYTES = 256 * 1024

/** The assets binding ignores the host. */
const ASSETS_ORIGIN = 'https://assets.invalid'

/** One small buffer serves every read. A default reader's chunks would pile up until the next collection. */
async function streamInto(body: ReadableStream, target: Uint8Array): Promise<boolean> {
  const reader = body.getReader({ mode: 'byob' })
  let buffer = new ArrayBuffer(READ_BYTES)
  for (let filled = 0; ; ) {
    const { done, value } = await reader.readAtLeast(READ_BYTES, new Uint8Array(buffer))
    if (value && filled + value.length > target.length) {
      await reader.cancel()
      return false
    }
    if (value) target.set(value, filled)
    filled += value?.length ?? 0
    if (done) return filled === target.length
    buffer = value.buffer as ArrayBuffer
  }
}

function locationOf(fingerprint: string): string {
  return `models/${encodeURIComponent(fingerprint)}`
}

/** Whether the assets hold the model, without loading it. */
export async function hasModel(assets: ModelAssets, fingerprint: string): Promise<boolean> {
  for (const runtime of ['tuned', 'onnx'] as const) {
    const response = await assets.fetch(
      `${ASSETS_ORIGIN}/${locationOf(fingerprint)}/${manifestName(runtime)}`,
    )
    await response.body?.cancel()
    if (response.ok) return true
  }
  return false
}

export async function loadFromAssets(
  assets: ModelAssets,
  fingerprint: string,
  runtime: RuntimeName,
  loadNetwork: NetworkLoader,
): Promise<EdgeModel> {
  const location = locationOf(fingerprint)

  async function fetchAsset(name: string): Promise<Response> {
    const response = await assets.fetch(`${ASSETS_ORIGIN}/${location}/${name}`)
    if (response.ok) return response
    await response.body?.cancel()
    if (response.status !== 404) {
      throw new NearsideError(
        'unavailable',
        `The edge's assets answered ${response.status} for ${location}/${name}.`,
      )
    }
    throw new NearsideError(
      'model_missing',
      `The edge's assets lack ${location}/${name}. Deploy the edge with the model that ingest uses, prepared for the ${runtime} runtime.`,
    )
  }

  const name = manifestName(runtime)
  const manifest = parseManifest(await (await fetchAsset(name)).text(), `${location}/${name}`)
  if (manifest.fingerprint !== fingerprint) {
    throw new NearsideError(
      'model_mismatch',
      `${location} holds ${manifest.name}, whose fingerprint is ${manifest.fingerprint}.`,
    )
  }
  const readInto = async (part: string, target: Uint8Array): Promise<boolean> => {
    const { body } = await fetchAsset(part)
    return body !== null && streamInto(body, target)
  }
  const model = await LoadedModel.load(manifest, { location, readInto }, loadNetwork)
  return {
    identity: identityOf(manifest),
    get bytes(): number {
      return model.bytes
    },
    tokenizer: model.tokenizer,
    tokenize: (text, kind) => model.tokenizer.single(text, kind),
    ready: (input) => model.ready(input),
    embed: (input) => model.embed(input),
  }
}
