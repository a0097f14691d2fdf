/**
 * Rounds weights to int8 so that the errors cancel on the inputs that matter.
 *
 * A trained BERT has a few huge activations, mostly on [CLS], [SEP] and punctuation, and they magnify the
 * rounding error of whichever weights they meet. So a neuron's weights are rounded in order of their input's
 * size, each nudged to undo the error that the earlier ones left on some sample inputs. This is GPTQ's rule
 * (Frantar et al., 2022) for a Hessian of low rank plus a ridge, which takes linear time.
 */
import { INT8_MAX } from './bert-tensors.ts'

/** How much unseen inputs count against the samples. Lower trusts the samples more, and moves weights further. */
const RIDGE = 4

export class CompensatedRounding {
  readonly #rank: number
  /** Inputs, largest first. */
  readonly #order: number[]
  /** For each input in that order, its value in every sample. */
  readonly #columns: Float64Array
  /** For each input in that order, how far its weight moves against the error so far on every sample. */
  readonly #gains: Float64Array

  /** With no samples, this is rounding to nearest. */
  constructor(inputs: number, samples: readonly Float32Array[]) {
    const rank = samples.length
    const energies = Array.from({ length: inputs }, (_, input) =>
      samples.reduce((sum, sample) => sum + sample[input] * sample[input], 0),
    )
    this.#rank = rank
    this.#order = [...energies.keys()].sort((a, b) => energies[b] - energies[a])
    this.#columns = Float64Array.from(this.#order.flatMap((input) => samples.map((sample) => sample[input])))
    this.#gains = new Float64Array(inputs * rank)

    // The inverse of (ridge + the outer products of the columns not yet rounded), by Sherman and Morrison.
    const typical = energies[this.#order[inputs >> 1]] || energies[this.#order[0]] || 1
    const inverse = new Float64Array(rank * rank)
    for (let i = 0; i < rank; i++) inverse[i * rank + i] = 1 / (RIDGE * typical)
    const product = new Float64Array(rank)
    for (let at = (inputs - 1) * rank; rank > 0 && at >= 0; at -= rank) {
      let denominator = 1
      for (let i = 0; i < rank; i++) {
        product[i] = 0
        for (let j = 0; j < rank; j++) product[i] += inverse[i * rank + j] * this.#columns[at + j]
        denominator += product[i] * this.#columns[at + i]
      }
      for (let i = 0; i < rank; i++) {
        this.#gains[at + i] = product[i] / denominator
        for (let j = 0; j < rank; j++) inverse[i * rank + j] -= this.#gains[at + i] * product[j]
      }
    }
  }

  /** Codes for `weights / scale`, one for each input. Inputs past the end of `weights` are padding. */
  round(weights: Float32Array, scale: number): Int8Array {
    const [rank, columns, gains] = [this.#rank, this.#columns, this.#gains]
    const codes = new Int8Array(this.#order.length)
    const errors = new Float64Array(rank)
    for (let step = 0, at = 0; step < codes.length; step++, at += rank) {
      const input = this.#order[step]
      if (input >= weights.length) continue
      const exact = weights[input] / scale
      let wanted = exact
      for (let i = 0; i < rank; i++) wanted -= gains[at + i] * errors[i]
      codes[input] = Math.max(-INT8_MAX, Math.min(INT8_MAX, Math.round(wanted)))
      const error = codes[input] - exact
      for (let i = 0; i < rank; i++) errors[i] += error * columns[at + i]
    }
    return codes
  }
}
