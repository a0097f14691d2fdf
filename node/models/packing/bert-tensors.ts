import { NearsideError } from '../../../shared/base/errors.ts'
import type { BertShape } from '../../../shared/model/manifest.ts'
import type { Safetensors } from './safetensors.ts'

export const INT8_MAX = 127

export function scaleFor(values: Float32Array, limit: number): number {
  let largest = 0
  for (let at = 0; at < values.length; at++) largest = Math.max(largest, Math.abs(values[at]))
  return Math.fround(largest / limit) || 1
}

export function rowsOf(values: Float32Array, width: number): Float32Array[] {
  return Array.from({ length: values.length / width }, (_, row) =>
    values.subarray(row * width, (row + 1) * width),
  )
}

/** The weights of a BERT or a RoBERTa, by the names that both share. */
export class BertTensors {
  readonly shape: BertShape
  readonly #tensors: Safetensors
  readonly #prefix: string

  constructor(tensors: Safetensors, shape: BertShape) {
    this.shape = shape
    this.#tensors = tensors
    this.#prefix =
      ['bert.', 'roberta.'].find((one) => tensors.has(`${one}embeddings.word_embeddings.weight`)) ?? ''
  }

  words(): Float32Array {
    return this.#read('embeddings.word_embeddings.weight', this.shape.vocabularySize, this.shape.width)
  }

  /** A row for each place in the window. The file may hold more. */
  positions(): Float32Array {
    const { width, positions, firstPosition = 0 } = this.shape
    const name = 'embeddings.position_embeddings.weight'
    const values = this.#read(name, undefined, width)
    const end = firstPosition + positions
    if (values.length >= end * width) return values.subarray(firstPosition * width, end * width)
    throw new NearsideError(
      'unsupported_model',
      `${name} has ${values.length / width} rows, where config.json implies ${end}.`,
    )
  }

  /** One for each text of a pair. RoBERTa has the same for both. */
  segments(): [Float32Array, Float32Array] {
    const { width } = this.shape
    const [first, second = first] = rowsOf(
      this.#read('embeddings.token_type_embeddings.weight', undefined, width),
      width,
    )
    return [first, second]
  }

  /** `weights` has a row for each output. */
  linear(name: string, outputs: number, inputs: number): { weights: Float32Array; biases: Float32Array } {
    return {
      weights: this.#read(`${name}.weight`, outputs, inputs),
      biases: this.#read(`${name}.bias`, outputs),
    }
  }

  /** The gains and the biases. */
  norm(owner: string): [Float32Array, Float32Array] {
    const name = `${owner}.LayerNorm`
    // Checkpoints converted from TensorFlow keep its names.
    const [gain, bias] = this.#tensors.has(`${this.#prefix}${name}.gamma`)
      ? ['gamma', 'beta']
      : ['weight', 'bias']
    return [this.#read(`${name}.${gain}`, this.shape.width), this.#read(`${name}.${bias}`, this.shape.width)]
  }

  #read(name: string, ...shape: Array<number | undefined>): Float32Array {
    return this.#tensors.read(this.#prefix + name, shape)
  }
}
