// The frozen outputs of float32 sentence-transformers, and how far a runtime is from them.
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { Safetensors } from '../../node/models/packing/safetensors.ts'
import type { TextKind } from '../../shared/model/model.ts'
import { dot, toUnitLength } from '../../shared/model/pooling.ts'

export interface ReferenceCase {
  text: string
  kind: TextKind
  query: string
  idHash: string
  /** A vector, or one score. */
  output: Float32Array
}

const read = (name: string) => readFileSync(new URL(`../fixtures/models/reference/${name}`, import.meta.url))

export function referenceCases(model: string): ReferenceCase[] {
  const stem = model.split('/')[1]
  const lines = read('texts.jsonl').toString().trimEnd().split('\n')
  const { idHashes } = JSON.parse(read(`${stem}.json`).toString())
  const outputs = new Safetensors(read(`${stem}.safetensors`), stem).read('outputs', [
    lines.length,
    undefined,
  ])
  const width = outputs.length / lines.length
  return lines.map((line, index) => {
    const { text, times = 1, query, queryTimes = 1 } = JSON.parse(line)
    return {
      text: text.repeat(times),
      kind: index % 2 === 0 ? 'query' : 'passage',
      query: query.repeat(queryTimes),
      idHash: idHashes[index],
      output: outputs.subarray(index * width, (index + 1) * width),
    }
  })
}

export function hashIds(ids: Iterable<number>): string {
  return createHash('sha256')
    .update([...ids].join())
    .digest('hex')
    .slice(0, 8)
}

export function cosines(cases: Pick<ReferenceCase, 'output'>[], vectors: ArrayLike<number>[]) {
  const all = cases.map(({ output }, index) => dot(toUnitLength(output), Float32Array.from(vectors[index])))
  return { mean: all.reduce((sum, cosine) => sum + cosine) / all.length, worst: Math.min(...all) }
}

/** Ties share their mean rank, and ranks are centred on zero. */
function ranks(values: number[]): Float32Array {
  return Float32Array.from(values, (value) =>
    values.reduce((rank, other) => rank + Math.sign(value - other), 0),
  )
}

export function spearman(a: number[], b: number[]): number {
  return dot(toUnitLength(ranks(a)), toUnitLength(ranks(b)))
}

export function scoreAgreement(cases: ReferenceCase[], scores: number[]) {
  const expected = cases.map(({ output }) => output[0])
  return {
    spearman: spearman(expected, scores),
    largestError: Math.max(...scores.map((score, index) => Math.abs(score - expected[index]))),
  }
}
