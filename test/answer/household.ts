// The example corpus behind the real embedder, first stage and cross-encoder, without the servers between them.
import { readdirSync, readFileSync } from 'node:fs'
import { FirstStage } from '../../cli/eval/first-stage.ts'
import { openCrossEncoder, openEmbedder } from '../../cli/models/pool.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../cli/models/prepare.ts'
import { packagePath } from '../../cli/package-path.ts'
import { extractMarkdown } from '../../ingest/extract/markdown.ts'
import { CANDIDATES_WANTED, toPassages, toSources } from '../../shared/answer/passages.ts'
import { retrievalQuery } from '../../shared/answer/retrieval-query.ts'
import { rerank } from '../../shared/rerank/rerank.ts'
import { answerer, collect, task } from './answering.ts'

export async function openHousehold() {
  const embedder = await openEmbedder(await prepareModel(DEFAULT_EMBEDDER), { threads: 1 })
  const crossEncoder = await openCrossEncoder(await prepareModel(DEFAULT_RERANKER), { threads: 1 })
  const documents = readdirSync(packagePath('examples/corpus')).map((id) => {
    const source = readFileSync(packagePath(`examples/corpus/${id}`), 'utf8')
    const { title, text, format } = extractMarkdown(source, 'markdown')
    return { id, title, text, format }
  })
  const firstStage = await FirstStage.build(documents, embedder, { vectors: true })

  async function ask(question: string, { history = [], reranks = true, by = answerer(), ...fields } = {}) {
    const query = retrievalQuery(question, history)
    const [{ vector }] = await embedder.embed([query], 'query')
    const candidates = firstStage.search({ text: query, vector, topK: CANDIDATES_WANTED })
    const passages = toPassages(candidates, candidates)
    const ranked = async (reading) => ({ ...(await rerank(reading, { crossEncoder })), degraded: [] })
    const answer = await collect(
      by.answer(task({ query, question, history, passages, ...fields }), {
        rerank: reranks ? ranked : undefined,
      }),
    )
    return { ...answer, sources: toSources(candidates, answer.start.selections) }
  }
  return { ask, close: () => Promise.all([embedder.close(), crossEncoder.close()]) }
}
