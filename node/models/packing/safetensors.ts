import { z } from 'zod'
import { NearsideError } from '../../../shared/base/errors.ts'
import type { ModelSource } from '../source.ts'

export const SAFETENSORS_PATH = 'model.safetensors'

const LENGTH_BYTES = 8
const BYTES_BY_TYPE: Record<string, number | undefined> = { F32: 4, F16: 2, BF16: 2 }

const entrySchema = z.object({
  dtype: z.string(),
  shape: z.array(z.int().nonnegative()),
  data_offsets: z.tuple([z.int().nonnegative(), z.int().nonnegative()]),
})

function fromHalf(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1
  const exponent = (bits >> 10) & 0x1f
  const fraction = bits & 0x3ff
  if (exponent === 0x1f) return Number.NaN
  return exponent === 0 ? sign * fraction * 2 ** -24 : sign * (1024 + fraction) * 2 ** (exponent - 25)
}

function toFloats(type: string, bytes: Uint8Array): Float32Array {
  // A copy, because a tensor need not be aligned in its file.
  const { buffer } = new Uint8Array(bytes)
  if (type === 'F32') return new Float32Array(buffer)
  const halves = new Uint16Array(buffer)
  if (type === 'F16') return new Float32Array(halves).map(fromHalf)
  return new Float32Array(new Uint32Array(halves).map((bits) => bits << 16).buffer)
}

/** A file in Hugging Face's safetensors format: a length, a JSON header, then the tensors' bytes. */
export class Safetensors {
  readonly #origin: string
  readonly #header: Record<string, unknown>
  readonly #data: Uint8Array

  constructor(file: Uint8Array, origin: string) {
    this.#origin = origin
    try {
      const headerEnd =
        LENGTH_BYTES + Number(new DataView(file.buffer, file.byteOffset, file.length).getBigUint64(0, true))
      if (headerEnd > file.length) throw new RangeError('The header is longer than the file')
      this.#header = { ...JSON.parse(new TextDecoder().decode(file.subarray(LENGTH_BYTES, headerEnd))) }
      this.#data = file.subarray(headerEnd)
    } catch (cause) {
      throw this.#corrupt(
        'it has no safetensors header (a Git LFS pointer in its place is a common cause)',
        cause,
      )
    }
  }

  has(name: string): boolean {
    return Object.hasOwn(this.#header, name)
  }

  /** The tensor as float32. An `undefined` in `shape` accepts any size. */
  read(name: string, shape: readonly (number | undefined)[]): Float32Array {
    if (!this.has(name))
      throw new NearsideError('unsupported_model', `${this.#origin} has no tensor ${name}.`)
    const entry = entrySchema.safeParse(this.#header[name]).data
    if (!entry) throw this.#corrupt(`the header of ${name} is malformed`)
    const valueBytes = BYTES_BY_TYPE[entry.dtype]
    if (!valueBytes) {
      throw new NearsideError(
        'unsupported_model',
        `${name} in ${this.#origin} is ${entry.dtype}; use F32, F16 or BF16 weights.`,
      )
    }
    if (
      entry.shape.length !== shape.length ||
      shape.some((size, axis) => size && size !== entry.shape[axis])
    ) {
      const expected = shape.map((size) => size ?? 'any').join(' × ')
      throw this.#corrupt(`${name} is ${entry.shape.join(' × ')}, where config.json implies ${expected}`)
    }
    const bytes = this.#data.subarray(...entry.data_offsets)
    if (bytes.length !== entry.shape.reduce((product, size) => product * size, valueBytes)) {
      throw this.#corrupt(`${name} is cut short`)
    }
    const values = toFloats(entry.dtype, bytes)
    for (let i = 0; i < values.length; i++) {
      if (!Number.isFinite(values[i])) throw this.#corrupt(`${name} holds a value that is not finite`)
    }
    return values
  }

  #corrupt(problem: string, cause?: unknown): NearsideError {
    return new NearsideError('corrupt_data', `${this.#origin} is damaged: ${problem}.`, { cause })
  }
}

export async function readWeights(source: ModelSource): Promise<Safetensors> {
  return new Safetensors(await source.read(SAFETENSORS_PATH), `${SAFETENSORS_PATH} of ${source.name}`)
}
