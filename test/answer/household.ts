// The example corpus behind the real embedder, first stage and cross-encoder, without the servers between them.
import { readdirSync, readFileSync } from 'node:fs'
import { extractMarkdown } from '../../documents/formats/markdown.ts'
import { openCrossEncoder, openEmbedder } from '../../node/models/pool.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { packagePath } from '../../node/system/package-path.ts'
import { timedEmbedding } from '../../ops/eval/evaluate.ts'
import { FirstStage } from '../../ops/eval/first-stage.ts'
import { runTrial } from '../../ops/eval/trial.ts'
import { NO_SURROUNDINGS } from '../../shared/answer/neighbours.ts'
import { CANDIDATES_WANTED, toMaterial, toSources } from '../../shared/answer/passages.ts'
import { partsOf } from '../../shared/answer/question.ts'
import { rerank } from '../../shared/answer/rerank/rerank.ts'
import { answerSettingsSchema } from '../../shared/settings/answer.ts'
import { answerer, collect, task } from './answering.ts'

export async function openHousehold() {
  const embedder = await openEmbedder(await prepareModel(DEFAULT_EMBEDDER), { threads: 1 })
  const crossEncoder = await openCrossEncoder(await prepareModel(DEFAULT_RERANKER), { threads: 1 })
  const documents = readdirSync(packagePath('examples/corpus')).map((id) => {
    const source = readFileSync(packagePath(`examples/corpus/${id}`), 'utf8')
    const { title, text, format } = extractMarkdown(source, 'markdown', {})
    return { id, title, text, format }
  })
  const firstStage = await FirstStage.build(documents, embedder, { vectors: true })
  const embed = timedEmbedding(embedder)

  async function ask(question: string, { history = [], reranks = true, by = answerer(), ...fields } = {}) {
    const [part] = partsOf(question, history)
    const found = firstStage.search({
      text: part.query,
      ...(await embed(part.query)),
      topK: CANDIDATES_WANTED,
    })
    const { material, candidates } = toMaterial(
      [{ ...part, candidates: found, ranks: found }],
      NO_SURROUNDINGS,
    )
    const ranked = async (analysed) => ({ ...(await rerank(analysed, { crossEncoder })), degraded: [] })
    const answer = await collect(
      by.answer(task({ query: part.query, question, history, ...material, ...fields }), {
        rerank: reranks ? ranked : undefined,
      }),
    )
    return { ...answer, sources: toSources(candidates, answer.start.selections) }
  }

  /** Whether an edge with neither an LLM nor a cross-encoder would answer `none`. */
  async function refuses(text: string) {
    const pipeline = { firstStage, embed, answerSettings: answerSettingsSchema.parse({}) }
    const query = { id: '', text, answers: [], needs: [], judgements: new Map() }
    return (await runTrial(pipeline, query, 'hybrid', 'none')).refused
  }
  return { ask, refuses, close: () => Promise.all([embedder.close(), crossEncoder.close()]) }
}
