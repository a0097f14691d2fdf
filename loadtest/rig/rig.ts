/** The system under load: one region, on a copy of the loaded folder, with a scripted LLM. */
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { Resources } from '../../node/server/resources.ts'
import { QUIET_TENANT, TENANT } from '../../test/harness/corpus/corpus.ts'
import { loadedFolder, partsOf } from '../../test/harness/corpus/loaded-folder.ts'
import {
  LOG_FILE,
  readMetric,
  startChild,
  tokenFor,
  type Usage,
  untilIdle,
  usageOf,
} from '../../test/harness/processes.ts'
import { type Script, startScriptedLlm } from '../../test/harness/scripted-llm.ts'
import { openWanLink } from './wan-link.ts'
import { readQuestions, workloadOf } from './workload.ts'

export const LLM_SCRIPT: Script = {
  firstTokenMs: 450,
  tokenMs: 15,
  text: 'This sentence stands in for what a model writes [1]. '.repeat(4).trim(),
}

/** Most of the questions have no answer in the corpus. Saying so would skip the LLM, and flatter the figures. */
const answer = { refuseIrrelevant: false }

export interface RigOptions {
  collections: string
  /** Loads the corpus anew. */
  fresh: boolean
  /** Opens the edge to a profiler. */
  inspect: boolean
}

export type Rig = Awaited<ReturnType<typeof startRig>>

export function startRig({ collections, fresh, inspect }: RigOptions) {
  return Resources.acquire(async (resources) => {
    mkdirSync(dirname(LOG_FILE), { recursive: true })
    writeFileSync(LOG_FILE, '')
    const questions = await readQuestions(collections)
    const loaded = await loadedFolder(collections, fresh)
    const copy = mkdtempSync(join(tmpdir(), 'nearside-load-'))
    resources.defer(() => rmSync(copy, { recursive: true, force: true }))
    cpSync(loaded, copy, { recursive: true })
    const { data, spareVectors, sparePassages } = partsOf(copy)

    const llm = resources.keep(await startScriptedLlm(LLM_SCRIPT), (server) => server.close())
    const llmLink = resources.keep(await openWanLink(llm.url), (link) => link.close())
    const llms = [{ url: llmLink.url }]
    let aggregator = await startChild('aggregator', data, { port: 0, llms, answer })
    resources.defer(() => aggregator.stop())
    const stack = await startChild('stack', data, {
      ...{ llms, inspect },
      vectorCache: spareVectors,
      edge: { aggregators: [aggregator.url], answer },
      replica: { pinned: [TENANT, QUIET_TENANT] },
    })
    resources.defer(() => stack.stop())

    return {
      ...{ llm, llmLink },
      edgeUrl: stack.edgeUrl,
      ingestUrl: stack.ingestUrl,
      inspectorUrl: stack.inspectorUrl,
      tokens: { [TENANT]: await tokenFor(data, TENANT), [QUIET_TENANT]: await tokenFor(data, QUIET_TENANT) },
      workload: workloadOf(questions, JSON.parse(readFileSync(sparePassages, 'utf8'))),
      metric: (name: string) => readMetric(stack.edgeUrl, `nearside_edge_${name}`),
      usage: async (): Promise<Usage> => ({
        edge: await usageOf(stack.edgePid),
        aggregator: await usageOf(aggregator.pid, ...aggregator.modelPids),
        ingest: await usageOf(stack.pid),
        NATS: await usageOf(stack.natsPid),
      }),
      untilIdle: () => untilIdle([stack.pid, stack.edgePid]),
      killAggregator: () => aggregator.kill(),
      async startAggregator() {
        const port = Number(new URL(aggregator.url).port)
        aggregator = await startChild('aggregator', data, { port, llms, answer })
      },
      close: () => resources.release(),
    }
  })
}
