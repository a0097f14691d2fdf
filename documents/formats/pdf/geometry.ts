export type Matrix = ArrayLike<number>

export const IDENTITY: Matrix = [1, 0, 0, 1, 0, 0]

export interface Box {
  left: number
  right: number
  bottom: number
  top: number
}

export function multiply(outer: Matrix, inner: Matrix): Matrix {
  const [a, b, c, d, e, f] = Array.from(outer)
  const apply = (x: number, y: number): number[] => [a * x + c * y, b * x + d * y]
  const [x, y] = apply(inner[4], inner[5])
  return [...apply(inner[0], inner[1]), ...apply(inner[2], inner[3]), x + e, y + f]
}

export function moved(matrix: Matrix, x: number, y: number): Matrix {
  return multiply(matrix, [1, 0, 0, 1, x, y])
}

/** Where on the page two opposite corners fall. */
export function boxOf(corners: ArrayLike<number>, matrix: Matrix): Box {
  const [one, other] = [0, 2].map((at) => moved(matrix, corners[at], corners[at + 1]))
  return {
    left: Math.min(one[4], other[4]),
    right: Math.max(one[4], other[4]),
    bottom: Math.min(one[5], other[5]),
    top: Math.max(one[5], other[5]),
  }
}

export function intersection(a: Box, b: Box): Box | undefined {
  const [left, right] = [Math.max(a.left, b.left), Math.min(a.right, b.right)]
  const [bottom, top] = [Math.max(a.bottom, b.bottom), Math.min(a.top, b.top)]
  return left <= right && bottom <= top ? { left, right, bottom, top } : undefined
}
