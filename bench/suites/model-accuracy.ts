// Each preset beside the frozen outputs of float32 sentence-transformers, on all 200 texts.
import { loadInThisThread } from '../../node/models/load-model.ts'
import { DEFAULT_EMBEDDER, type PreparedModel, prepareModel } from '../../node/models/prepare.ts'
import { PRESETS } from '../../node/models/presets.ts'
import { hasCode, messageOf } from '../../shared/base/errors.ts'
import { startModelEdge } from '../../test/harness/inference/edge.ts'
import {
  cosines,
  hashIds,
  type ReferenceCase,
  referenceCases,
  scoreAgreement,
} from '../../test/harness/reference-models.ts'
import type { BenchOptions } from '../main.ts'
import { printRow } from '../support/timing.ts'

type Result = { ids: Iterable<number>; vector: ArrayLike<number> }

function sameIds(cases: ReferenceCase[], results: Pick<Result, 'ids'>[]): string {
  return `${cases.filter(({ idHash }, index) => hashIds(results[index].ids) === idHash).length} of ${cases.length}`
}

async function reportEmbedder(prepared: PreparedModel, cases: ReferenceCase[]): Promise<void> {
  const model = await loadInThisThread(prepared)
  const edge = await startModelEdge(prepared)
  const results: Record<string, Result[]> = { Node: [], workerd: [] }
  try {
    for (const { text, kind } of cases) {
      const input = model.tokenizer.single(text, kind)
      results.Node.push({ ...input, ...(await model.embed(input)) })
      results.workerd.push(...(await edge.embed(prepared, [text], kind)))
    }
  } finally {
    await edge.close()
  }
  for (const [host, found] of Object.entries(results)) {
    const { mean, worst } = cosines(
      cases,
      found.map(({ vector }) => vector),
    )
    const name = prepared.identity.name.split('/')[1]
    printRow(
      name,
      `${prepared.runtime}, ${host}`,
      sameIds(cases, found),
      `cosine ${mean.toFixed(5)}, at worst ${worst.toFixed(5)}`,
    )
  }
}

async function reportCrossEncoder(prepared: PreparedModel, cases: ReferenceCase[]): Promise<void> {
  const model = await loadInThisThread(prepared)
  const inputs = cases.map(({ query, text }) => model.tokenizer.pair(query, text))
  const scores: number[] = []
  for (const input of inputs) scores.push((await model.score(input)).score)
  const { spearman, largestError } = scoreAgreement(cases, scores)
  const agreement = `Spearman ${spearman.toFixed(5)}, logits within ${largestError.toFixed(2)}`
  printRow(
    prepared.identity.name.split('/')[1],
    `${prepared.runtime}, Node`,
    sameIds(cases, inputs),
    agreement,
  )
}

export async function run({ quick }: BenchOptions): Promise<void> {
  console.log('| Model | Runtime | Same token ids | Agreement with float32 |\n|---|---|--:|---|')
  const runs = [
    ...PRESETS.map(({ name }) => ({ name, runtime: undefined })),
    { name: DEFAULT_EMBEDDER, runtime: 'onnx' as const },
  ]
  for (const { name, runtime } of runs) {
    try {
      const prepared = await prepareModel(name, { runtime })
      const report = prepared.manifest.task === 'embedder' ? reportEmbedder : reportCrossEncoder
      await report(prepared, referenceCases(name).slice(0, quick ? 20 : undefined))
    } catch (error) {
      if (!hasCode(error, 'model_missing')) throw error
      printRow(name, 'not run', '', messageOf(error))
    }
  }
}
