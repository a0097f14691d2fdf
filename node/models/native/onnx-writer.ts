/** Writes the few parts of an ONNX model that our graphs use. The field numbers are those of onnx.proto. */
import protobuf from 'protobufjs/minimal.js'

type Values = Float32Array | Int8Array | Uint8Array | BigInt64Array
/** A whole number, or `{ float }`. */
type Attributes = Record<string, number | { float: number }>
type Fields = Array<[field: number, value: string | number | { float: number } | Uint8Array]>

const TYPES: Record<string, number> = { Float32Array: 1, Uint8Array: 2, Int8Array: 3, BigInt64Array: 7 }
export const FLOAT = TYPES.Float32Array
const IR_VERSION = 9
const OPSETS = { '': 17, 'com.microsoft': 1 }
const EXTERNAL = 1

function message(...fields: Fields): Uint8Array {
  const writer = protobuf.Writer.create()
  for (const [field, value] of fields) {
    if (typeof value === 'number') writer.uint32(field << 3).int64(value)
    else if (typeof value === 'string') writer.uint32((field << 3) | 2).string(value)
    else if (value instanceof Uint8Array) writer.uint32((field << 3) | 2).bytes(value)
    else writer.uint32((field << 3) | 5).float(value.float)
  }
  return writer.finish()
}

const repeated = (field: number, values: ReadonlyArray<Fields[number][1]>): Fields =>
  values.map((value) => [field, value])

/** A dimension is a size, or the name of one that varies. */
function valueInfo(name: string, type: number, dimensions: Array<number | string>): Uint8Array {
  const sizes = dimensions.map((size) => message([typeof size === 'number' ? 1 : 2, size]))
  return message([1, name], [2, message([1, message([1, type], [2, message(...repeated(1, sizes))])])])
}

export class OnnxGraph {
  readonly #fields: Fields = []
  #names = 0

  /** One row of token ids, or of anything else that there is one of for each token. */
  input(name: string): string {
    this.#fields.push([11, valueInfo(name, TYPES.BigInt64Array, [1, 'tokens'])])
    return name
  }

  /** With `file`, the values are left out, and are mapped from that file beside the model. */
  constant(values: Values, dimensions: number[] = [values.length], file?: string): string {
    const name = `c${this.#names++}`
    const data: Fields = file
      ? [
          [13, message([1, 'location'], [2, file])],
          [14, EXTERNAL],
        ]
      : [[9, new Uint8Array(values.buffer, values.byteOffset, values.byteLength)]]
    this.#fields.push([
      5,
      message(...repeated(1, dimensions), [2, TYPES[values.constructor.name]], [8, name], ...data),
    ])
    return name
  }

  /** `operator` may begin with its domain, as `com.microsoft.BiasGelu` does. An empty input is one left out. */
  apply(operator: string, inputs: string[], attributes: Attributes = {}, outputCount = 1): string[] {
    const outputs = Array.from({ length: outputCount }, () => `v${this.#names++}`)
    const dot = operator.lastIndexOf('.')
    const settings = Object.entries(attributes).map(([name, value]) =>
      typeof value === 'number'
        ? message([1, name], [3, value], [20, 2])
        : message([1, name], [2, value], [20, 1]),
    )
    const names: Fields = [
      [4, operator.slice(dot + 1)],
      [7, operator.slice(0, Math.max(0, dot))],
    ]
    this.#fields.push([
      1,
      message(...repeated(1, inputs), ...repeated(2, outputs), ...names, ...repeated(5, settings)),
    ])
    return outputs
  }

  /** The model, whose only output is rows of `width` floats. */
  finish(output: string, width: number): Uint8Array {
    const graph = message(...this.#fields, [2, 'encoder'], [12, valueInfo(output, FLOAT, [1, 'rows', width])])
    const opsets = Object.entries(OPSETS).map(([domain, version]) => message([1, domain], [2, version]))
    return message([1, IR_VERSION], [7, graph], ...repeated(8, opsets))
  }
}
