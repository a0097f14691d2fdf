/** The part of a model that differs between runtimes: token ids in, a matrix out. */

export interface ModelInput {
  ids: Int32Array
  /** Where the second text's segment starts; the length of `ids` if there is none. */
  secondTextAt: number
  truncated: boolean
}

/** A row for each token, or a single row if the network has already pooled or classified. */
export interface NetworkOutput {
  values: Float32Array
  rows: number
  width: number
  /** Floats from one row to the next. */
  stride: number
}

export interface Network {
  /** Memory held. */
  readonly bytes: number
  /** The output may be the network's own memory, which the next run overwrites: it is only lent to `read`. */
  run<Result>(input: ModelInput, read: (output: NetworkOutput) => Result): Promise<Result>
}
