import { normalized, seededRandom } from '../../test/harness/vectors.ts'

/** A blend's cosine with its main source is about 0.86. */
const BLEND_WEIGHT = 0.6

export interface Blend {
  vector: Float32Array
  /** Which of the sources it is mostly. */
  main: number
}

/** Blends of two real vectors keep the shape of real data, and real questions can be asked of them. */
export function blendsOf(sources: Float32Array[]): () => Blend {
  const random = seededRandom(1)
  const pick = (): number => Math.floor(random() * sources.length)
  return () => {
    const main = pick()
    const [blend, other] = [sources[main].slice(), sources[pick()]]
    for (let index = 0; index < blend.length; index++) blend[index] += BLEND_WEIGHT * other[index]
    return { vector: normalized(blend), main }
  }
}
