/** The part of a model that differs between runtimes: token ids in, a matrix out. */

export interface ModelInput {
  ids: Int32Array
  /** Where the second text's segment starts; the length of `ids` if there is none. */
  secondTextAt: number
  truncated: boolean
  /** Each token's row of a paged token table. */
  rows?: Uint8Array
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
  /** Where a run needs I/O, this does it beforehand. `run` does it itself otherwise. */
  fetchRows?(ids: Int32Array): Promise<Uint8Array>
  /** The output may be the network's own memory, which the next run overwrites: it is only lent to `read`. */
  run<Result>(input: ModelInput, read: (output: NetworkOutput) => Result): Promise<Result>
}
