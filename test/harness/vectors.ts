// Seeded vectors for the shard's tests and benchmarks.

export type Random = () => number

/** Uniform in [0, 1). */
export function seededRandom(seed: number): Random {
  let state = seed
  return () => {
    state = (state + 0x9e3779b9) | 0
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b)
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35)
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32
  }
}

export function dot(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let sum = 0
  for (let index = 0; index < a.length; index++) sum += a[index] * b[index]
  return sum
}

export function normalized(vector: Float32Array): Float32Array {
  const length = Math.sqrt(dot(vector, vector))
  for (let index = 0; index < vector.length; index++) vector[index] /= length
  return vector
}

export function randomVector(random: Random, dimension: number): Float32Array {
  const vector = new Float32Array(dimension)
  // A sum of three uniform values is close enough to a normal one.
  for (let index = 0; index < dimension; index++) vector[index] = random() + random() + random() - 1.5
  return normalized(vector)
}

/** A unit vector about `spread` radians from `centre`, for small spreads. */
export function near(random: Random, centre: Float32Array, spread: number): Float32Array {
  const vector = randomVector(random, centre.length)
  for (let index = 0; index < vector.length; index++) vector[index] = centre[index] + spread * vector[index]
  return normalized(vector)
}

export function axis(dimension: number, index: number): Float32Array {
  const vector = new Float32Array(dimension)
  vector[index] = 1
  return vector
}

/** Draws vectors around `clusterCount` unrelated centres. Two of one cluster have a cosine of about 0.6. */
export function clusteredVectors(seed: number, dimension: number, clusterCount: number): () => Float32Array {
  const random = seededRandom(seed)
  const centres = Array.from({ length: clusterCount }, () => randomVector(random, dimension))
  return () => near(random, centres[Math.floor(random() * clusterCount)], 0.8)
}
