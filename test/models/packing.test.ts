import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { loadInThisThread } from '../../node/models/load-model.ts'
import { Safetensors } from '../../node/models/packing/safetensors.ts'
import { prepareModel } from '../../node/models/prepare.ts'
import { parseManifest } from '../../shared/model/manifest.ts'
import { dot } from '../../shared/model/pooling.ts'
import { startModelEdge } from '../harness/inference/edge.ts'
import { copyOf, expected, fixture, flipLastBit, useEmptyCache } from './tiny.ts'

useEmptyCache()

const failure = (code, message) => ({ code, message: expect.stringMatching(message) })

async function loadPacked(folder) {
  const manifest = parseManifest(readFileSync(join(folder, 'tuned.json'), 'utf8'), 'tuned.json')
  return loadInThisThread({ folder, manifest, runtime: 'tuned' })
}

describe('the packed format', () => {
  it('opens version 1', async () => {
    const model = await loadPacked(fixture('packed-v1'))
    for (const [index, text] of expected.texts.entries()) {
      const { vector } = await model.embed(model.tokenizer.single(text, 'passage'))
      expect(dot(vector, expected.embedder.passage[index])).toBeGreaterThan(0.9995)
    }
  })

  it('packs the same bytes on every machine, so that tiers which pack apart agree', async () => {
    const { manifest } = await prepareModel(fixture('tiny/embedder'))
    const frozen = JSON.parse(readFileSync(fixture('packed-v1/tuned.json'), 'utf8'))
    expect({ ...manifest, name: frozen.name }).toEqual(parseManifest(JSON.stringify(frozen), 'the fixture'))
  })

  it.each([
    [
      'a flipped bit in the weights',
      { 'tuned-weights-0.bin': flipLastBit },
      'corrupt_data',
      /weights-0.bin does not match its SHA-256/,
    ],
    [
      'a flipped bit in the vocabulary',
      { 'tuned-tokenizer-0.bin': flipLastBit },
      'corrupt_data',
      /tokenizer-0.bin does not match/,
    ],
    [
      'a short part',
      { 'tuned-weights-0.bin': (bytes) => bytes.subarray(1) },
      'corrupt_data',
      /is not \d+ bytes long/,
    ],
    ['a missing part', { 'tuned-head-0.bin': null }, 'model_missing', /tuned-head-0.bin is missing/],
    [
      'a later format',
      { 'tuned.json': { format: 2 } },
      'unsupported_format',
      /format 2, and this version reads 1/,
    ],
    ['a torn manifest', { 'tuned.json': '{"format":1,' }, 'corrupt_data', /not JSON/],
    ['a manifest without a pooling', { 'tuned.json': { pooling: null } }, 'corrupt_data', /pooling is wrong/],
    [
      'another depth',
      { 'tuned.json': (text) => `${text}`.replace('"layers": 2', '"layers": 3') },
      'corrupt_data',
      /size of its architecture/,
    ],
  ])('refuses %s', async (_, changes, code, message) => {
    await expect(loadPacked(copyOf('packed-v1', changes))).rejects.toMatchObject(failure(code, message))
  })

  it('is checked at the edge too', async () => {
    const prepared = await prepareModel(fixture('tiny/embedder'))
    const edge = await startModelEdge(prepared)
    onTestFinished(edge.close)
    const part = join(edge.assets, 'models', prepared.identity.fingerprint, 'tuned-weights-0.bin')
    const whole = readFileSync(part)
    for (const damaged of [flipLastBit(whole), whole.subarray(1), Buffer.concat([whole, whole])]) {
      writeFileSync(part, damaged)
      await expect(edge.embed(prepared, ['cat'])).rejects.toThrow(/corrupt_data: .*tuned-weights-0.bin/)
    }
    await expect(edge.embed({ identity: { fingerprint: 'absent' } }, ['cat'])).rejects.toThrow(
      /model_missing/,
    )
    writeFileSync(part, whole)
    expect(await edge.embed(prepared, ['cat'])).toHaveLength(1)
  })
})

describe('a model folder', () => {
  const withoutOnnx = { 'model.onnx': null }
  const replaced = (from, to) => (bytes) => Buffer.from(bytes.toString('latin1').replace(from, to), 'latin1')

  it.each([
    [
      'another architecture',
      { 'config.json': { model_type: 'mpnet' } },
      'unsupported_model',
      /model_type = "mpnet".*onnx runtime needs/,
    ],
    [
      'another activation',
      { 'config.json': { hidden_act: 'relu' } },
      'unsupported_model',
      /hidden_act = "relu"/,
    ],
    [
      'relative positions',
      { 'config.json': { position_embedding_type: 'relative_key' } },
      'unsupported_model',
      /relative_key/,
    ],
    [
      'max pooling',
      { '1_Pooling/config.json': { pooling_mode: 'max' } },
      'unsupported_model',
      /pools by "max"/,
    ],
    ['no word on pooling', { 'modules.json': null }, 'unsupported_model', /does not say how it pools/],
    [
      "another model's tokenizer",
      { 'config.json': { vocab_size: 50 } },
      'unsupported_model',
      /vocab_size = 50/,
    ],
    [
      'too few positions',
      { 'config.json': { max_position_embeddings: 99 }, 'tokenizer_config.json': null },
      'unsupported_model',
      /has 72 rows/,
    ],
    [
      'too few layers',
      { 'config.json': { num_hidden_layers: 3 } },
      'unsupported_model',
      /no tensor encoder.layer.2/,
    ],
    [
      'weights of another width',
      { 'config.json': { intermediate_size: 40 } },
      'corrupt_data',
      /is 36 × \d+, where config.json implies 40/,
    ],
    ['integer weights', { 'model.safetensors': replaced(/F32/g, 'I32') }, 'unsupported_model', /is I32/],
    [
      'a cut weights file',
      { 'model.safetensors': (bytes) => bytes.subarray(0, 9000) },
      'corrupt_data',
      /cut short/,
    ],
    ['a Git LFS pointer', { 'model.safetensors': 'version 1\noid sha256:0\n' }, 'corrupt_data', /Git LFS/],
    ['no tokenizer', { 'tokenizer.json': null }, 'model_missing', /has no tokenizer.json/],
    ['a broken config', { 'config.json': '{' }, 'corrupt_data', /config.json .* is not JSON/],
    [
      'a misspelt setting',
      { 'nearside.json': '{"pool":"cls"}' },
      'unsupported_model',
      /nearside.json.*"pool"/,
    ],
    [
      'a wrong hash',
      { 'nearside.json': JSON.stringify({ sha256: { 'model.safetensors': '0'.repeat(64) } }) },
      'corrupt_data',
      /but 0{64} is pinned/,
    ],
  ])('with %s is refused', async (_, changes, code, message) => {
    const folder = copyOf('tiny/embedder', { ...withoutOnnx, ...changes })
    await expect(prepareModel(folder)).rejects.toMatchObject(failure(code, message))
  })

  it('with a classifier of several labels is refused', async () => {
    const folder = copyOf('tiny/reranker', { 'config.json': { id2label: { 0: 'no', 1: 'yes' } } })
    await expect(prepareModel(folder)).rejects.toThrow('classifies into 2 labels')
  })

  it('with a damaged ONNX graph fails to load, by name', async () => {
    const prepared = await prepareModel(copyOf('tiny/roberta', { 'model.onnx': 'not a graph' }))
    await expect(loadInThisThread(prepared)).rejects.toMatchObject(
      failure('unsupported_model', /onnxruntime cannot load/),
    )
  })

  it('that is no BERT gets the ONNX runtime, unless the tuned one is demanded', async () => {
    expect((await prepareModel(fixture('tiny/roberta'))).runtime).toBe('onnx')
    await expect(prepareModel(fixture('tiny/roberta'), { runtime: 'tuned' })).rejects.toThrow(
      'Try --runtime onnx',
    )
  })

  it('may be saved by a Windows editor', async () => {
    const saved = (text) => `\ufeff${`${text}`.replaceAll('\n', '\r\n')}`
    const folder = copyOf('tiny/embedder', {
      'config.json': saved,
      'nearside.json': saved('{\n"pooling": "mean"\n}'),
    })
    expect((await prepareModel(folder)).identity.pooling).toBe('mean')
  })

  it('has a fingerprint that follows its weights, pooling and prefixes, and not its place', async () => {
    const fingerprint = async (changes) =>
      (await prepareModel(copyOf('tiny/embedder', changes))).identity.fingerprint
    const settings = ['{"pooling":"mean"}', '{"queryPrefix":""}', '{"passagePrefix":""}']
    const others = [
      { 'model.safetensors': flipLastBit },
      { '2_Dense/model.safetensors': flipLastBit },
      ...settings.map((text) => ({ 'nearside.json': text })),
    ]
    const all = await Promise.all([{}, {}, ...others].map(fingerprint))
    expect(all[0]).toBe(all[1])
    expect(new Set(all).size).toBe(others.length + 1)
  })

  it('is packed again when it changes, or when the packed copy loses a part', async () => {
    const folder = copyOf('tiny/embedder')
    const first = await prepareModel(folder)
    rmSync(join(first.folder, 'tuned-weights-0.bin'))
    await loadInThisThread(await prepareModel(folder))
    writeFileSync(join(folder, 'nearside.json'), '{"pooling":"mean"}')
    expect((await prepareModel(folder)).identity.pooling).toBe('mean')
  })

  it('can be prepared by several callers at once', async () => {
    const folder = copyOf('tiny/embedder')
    const [first, ...rest] = await Promise.all([1, 2, 3].map(() => prepareModel(folder)))
    expect(rest).toEqual([first, first])
    await loadInThisThread(first)
  })
})

describe('safetensors', () => {
  function read(dtype, halves) {
    const header = Buffer.from(
      JSON.stringify({ x: { dtype, shape: [halves.length], data_offsets: [0, halves.length * 2] } }),
    )
    const length = Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer)
    const file = Buffer.concat([length, header, Buffer.from(Uint16Array.from(halves).buffer)])
    return [...new Safetensors(file, 'test').read('x', [halves.length])]
  }

  it('widens half precision exactly', () => {
    expect(read('F16', [0x3c00, 0xc100, 0x0001, 0x7bff])).toEqual([1, -2.5, 2 ** -24, 65504])
    expect(read('BF16', [0x3f80, 0xc020])).toEqual([1, -2.5])
  })

  it('refuses a weight that is not finite', () => {
    expect(() => read('F16', [0x7c00])).toThrow('not finite')
  })
})
