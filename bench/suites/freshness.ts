// How soon a write is searchable, and what large writes do to others.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { DEFAULT_EMBEDDER, loadTokenizer, prepareModel } from '../../node/models/prepare.ts'
import { assert } from '../../shared/base/errors.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import type { TokenCounter } from '../../shared/model/model.ts'
import type { Upsert } from '../../shared/wire/changes.ts'
import { DEFAULT_LIMITS } from '../../shared/wire/limits.ts'
import { readRows } from '../../test/harness/corpus/rows.ts'
import { startTestStack, type TestStack } from '../../test/harness/stack.ts'
import type { BenchOptions } from '../main.ts'
import { LATENCY_HEADS, latencyCells } from '../replication/latencies.ts'
import { printTable } from '../shard/report.ts'
import { timeMs } from '../support/timing.ts'

const DOCUMENT_TOKENS = 40
const WARM_UP_WRITES = 50
const PAUSE_MS = 30
/** Embedding 8 MiB of distinct text would take ten minutes, and the bulk load already covers embedding. */
const DISTINCT_PASSAGES = 50

function cutTo(tokens: number, text: string, tokenizer: TokenCounter): string {
  const words = text.split(' ')
  const enough = words.findIndex((_, at) => tokenizer.count(words.slice(0, at + 1).join(' ')) >= tokens)
  return words.slice(0, enough < 0 ? undefined : enough + 1).join(' ')
}

async function clientsOf({ addresses, token }: TestStack, tenant: string): Promise<NearsideClient[]> {
  const options = { ingestUrl: addresses.ingest, token: await token(tenant), retries: 0 }
  return Object.values(addresses.edges).map((edgeUrl) => new NearsideClient({ ...options, edgeUrl }))
}

/** From sending the write until a hybrid search at every edge has returned it. */
function searchableMs(clients: NearsideClient[], id: string, text: string): Promise<number> {
  const query = text.split(' ', 6).join(' ')
  return timeMs(async () => {
    const { writeToken } = await clients[0].write([{ op: 'upsert', id, text }])
    const replies = await Promise.all(
      clients.map((client) => client.search({ query, writeToken, budgetMs: 60_000 })),
    )
    assert(
      replies.every(({ candidates }) => candidates.some(({ documentId }) => documentId === id)),
      `${id} is found`,
    )
  })
}

async function sample(more: (taken: number) => boolean, measure: () => Promise<number>): Promise<number[]> {
  const samplesMs: number[] = []
  while (more(samplesMs.length)) samplesMs.push(await sleep(PAUSE_MS).then(measure))
  return latencyCells(samplesMs)
}

async function sampleDuring(work: () => Promise<unknown>, measure: () => Promise<number>): Promise<number[]> {
  let done = false
  const working = work().finally(() => {
    done = true
  })
  return (await Promise.all([sample(() => !done, measure), working]))[0]
}

async function writeWhole([client, ...others]: NearsideClient[], changes: Upsert[]): Promise<void> {
  const { results, writeToken } = await client.write(changes)
  assert(
    results.every(({ error }) => error === undefined),
    'the load is taken',
  )
  await client.waitForWrites()
  await Promise.all(
    [client, ...others].map((edge) => edge.search({ query: 'done', writeToken, budgetMs: 60_000 })),
  )
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const [writes, bulkCount, largeBytes] = quick
    ? [20, 30, 2 ** 18]
    : [500, 400, DEFAULT_LIMITS.documentBytesMax]
  const passages = (await readRows(join(collections, 'wiki-75k/corpus.jsonl.gz'), 4000)).map(
    ({ text }) => text,
  )
  const tokenizer = await loadTokenizer(await prepareModel(DEFAULT_EMBEDDER))
  const stack = await startTestStack({ threads: undefined })
  try {
    const [own, other] = [await clientsOf(stack, 'small'), await clientsOf(stack, 'bulk')]
    const bulk = passages
      .splice(0, bulkCount)
      .map((text, at): Upsert => ({ op: 'upsert', id: `${at}`, text }))
    const cycle = bulk
      .slice(0, DISTINCT_PASSAGES)
      .map(({ text }) => `# Part\n\n${text}\n\n`)
      .join('')
    const text = cycle.repeat(Math.max(1, Math.floor(largeBytes / Buffer.byteLength(cycle))))
    let next = 0
    const write = (): Promise<number> =>
      searchableMs(own, `${next}`, cutTo(DOCUMENT_TOKENS, passages[next++], tokenizer))
    const search = (): Promise<number> =>
      timeMs(() =>
        own[0].search({
          query: passages[next++ % passages.length].split(' ', 8).join(' '),
          budgetMs: 60_000,
        }),
      )

    await sample((taken) => taken < WARM_UP_WRITES, write)
    printTable(
      ['', ...LATENCY_HEADS],
      [
        [
          `A ${DOCUMENT_TOKENS}-token write, until both edges return it`,
          ...(await sample((taken) => taken < writes, write)),
        ],
        [
          `The same, while another tenant loads ${bulkCount} passages`,
          ...(await sampleDuring(() => writeWhole(other, bulk), write)),
        ],
        ['A search', ...(await sample((taken) => taken < writes, search))],
        [
          `The same, while its tenant takes a document of ${(Buffer.byteLength(text) / 2 ** 20).toFixed(1)} MiB`,
          ...(await sampleDuring(
            () => writeWhole(own, [{ op: 'upsert', id: 'large', format: 'markdown', text }]),
            search,
          )),
        ],
      ],
    )
  } finally {
    await stack.close()
  }
}
