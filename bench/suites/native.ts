// ONNX Runtime beside the WASM kernel, on one thread: speed, and how far their results agree.
import { execFileSync } from 'node:child_process'
import { cpus } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { loadInThisThread } from '../../node/models/load-model.ts'
import { prepareNative } from '../../node/models/native/prepare-native.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { readCollection } from '../../ops/eval/collection.ts'
import { dot } from '../../shared/model/pooling.ts'
import { spearman } from '../../test/harness/reference-models.ts'
import type { BenchOptions } from '../main.ts'
import { median } from '../support/timing.ts'

const PAIR_TOKENS = 128
/** Each question is read with its own paragraph and the next two, which are on the same subject. */
const PASSAGES_PER_QUESTION = 3

/** Runs both on each input in turn, and returns their median times and their results. */
async function sideBySide(name: string, inputsOf, use) {
  const prepared = await prepareModel(name)
  const setup = await prepareNative(prepared, 'cpu')
  const models = [await loadInThisThread(prepared), await loadInThisThread(prepared, setup)]
  const runs = models.map(() => ({ ms: [] as number[], results: [] }))
  for (const input of inputsOf(models[0].tokenizer)) {
    for (const [at, model] of models.entries()) {
      const startedAtMs = performance.now()
      runs[at].results.push(await use(model, input))
      runs[at].ms.push(performance.now() - startedAtMs)
    }
  }
  const [wasm, native] = runs.map(({ ms }) => median(ms))
  const times = `${wasm.toFixed(1)} ms | ${native.toFixed(1)} ms | ${(wasm / native).toFixed(2)}×`
  return { times, setup, wasm: runs[0].results, native: runs[1].results }
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const { documents, queries } = await readCollection(join(collections, 'squad-dev'), 'test')
  const asked = queries.filter((_, at) => at % 150 === 0).slice(0, quick ? 4 : 60)
  const pairs = asked.flatMap(({ text, judgements }) => {
    const own = documents.findIndex(({ id }) => judgements.has(id))
    return documents.slice(own, own + PASSAGES_PER_QUESTION).map((document) => [text, document.text])
  })
  console.log(`One thread of an ${cpus()[0].model.trim()}, on ${pairs.length} SQuAD paragraphs.\n`)
  console.log('| | WASM | Native | Gain | Agreement with WASM |\n|---|--:|--:|--:|---|')

  const cut = ({ ids, secondTextAt }) => ({
    secondTextAt,
    ids: Int32Array.of(...ids.slice(0, PAIR_TOKENS - 1), ids.at(-1)),
  })
  const scored = await sideBySide(
    DEFAULT_RERANKER,
    (tokenizer) => pairs.map(([query, passage]) => cut(tokenizer.pair(query, passage.repeat(3)))),
    async (model, input) => (await model.score(input)).score,
  )
  const order = spearman(scored.wasm, scored.native).toFixed(4)
  console.log(`| Cross-encoder, ${PAIR_TOKENS} tokens | ${scored.times} | Spearman ${order} |`)

  const embedded = await sideBySide(
    DEFAULT_EMBEDDER,
    (tokenizer) => pairs.map(([, passage]) => tokenizer.single(passage, 'passage')),
    async (model, input) => (await model.embed(input)).vector,
  )
  const cosines = embedded.wasm.map((vector, at) => dot(vector, embedded.native[at]))
  const mean = cosines.reduce((sum, one) => sum + one) / cosines.length
  console.log(
    `| Embedder, a paragraph | ${embedded.times} | cosine ${mean.toFixed(4)}, at worst ${Math.min(...cosines).toFixed(4)} |`,
  )

  if (process.env.PYTHON === undefined) return
  const script = fileURLToPath(new URL('../inference/time-onnxruntime.py', import.meta.url))
  console.log(
    `\n${execFileSync(process.env.PYTHON, [script, join(scored.setup.graphFolder, 'model.onnx'), String(PAIR_TOKENS)])}`,
  )
}
