/** A data folder that already holds the corpus. It is made once, and kept in the user's cache. */
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { userCachePath } from '../../../node/system/user-cache.ts'
import { assert } from '../../../shared/base/errors.ts'
import { NearsideClient } from '../../../shared/client/client.ts'
import { readMetric, startChild, tokenFor, untilIdle } from '../processes.ts'
import { type Corpus, prepareCorpus } from './corpus.ts'

/** Raise the number when the corpus changes. */
const KEPT = userCachePath('loadtest', 'corpus-1')
const BATCH_DOCUMENTS = 100
const DAY_MS = 24 * 3600_000
const SNAPSHOT_WAIT_SECONDS = 1200
const RETRIES = 60

export function partsOf(folder: string): Record<'data' | 'spareVectors' | 'sparePassages', string> {
  return {
    data: join(folder, 'data'),
    spareVectors: join(folder, 'spare-vectors'),
    sparePassages: join(folder, 'spare-passages.json'),
  }
}

/** Without upkeep, which would snapshot the shard again and again as it grows. */
async function write(data: string, { documents }: Corpus, vectorCache: string): Promise<void> {
  const stack = await startChild('stack', data, { vectorCache, ingest: { upkeepEveryMs: DAY_MS } })
  try {
    for (const [tenant, changes] of Object.entries(documents)) {
      const client = new NearsideClient({ ...stack, token: await tokenFor(data, tenant), retries: RETRIES })
      for (let at = 0; at < changes.length; at += BATCH_DOCUMENTS) {
        const { results } = await client.write(changes.slice(at, at + BATCH_DOCUMENTS))
        const rejection = results.find(({ error }) => error !== undefined)?.error
        assert(rejection === undefined, `ingest takes the corpus (${rejection?.detail})`)
      }
      await client.waitForWrites()
    }
  } finally {
    await stack.stop()
  }
}

/** The edge is asked only once the snapshots are there, so that the graph is built once. */
async function replicate(data: string, tenants: string[]): Promise<void> {
  const stack = await startChild('stack', data, { ingest: { upkeepEveryMs: 1000, snapshotEveryMs: 1 } })
  try {
    for (
      let seconds = 0;
      (await readMetric(stack.ingestUrl, 'nearside_ingest_snapshots_total')) < tenants.length;
      seconds++
    ) {
      assert(seconds < SNAPSHOT_WAIT_SECONDS, 'ingest snapshots every shard')
      await sleep(1000)
    }
    await untilIdle([stack.pid])
    for (const tenant of tenants) {
      const client = new NearsideClient({ ...stack, token: await tokenFor(data, tenant), retries: RETRIES })
      await client.search({
        query: 'history',
        writeToken: (await client.write([])).writeToken,
        budgetMs: 60_000,
      })
    }
    await untilIdle([stack.pid, stack.edgePid])
  } finally {
    await stack.stop()
  }
}

export async function loadedFolder(collections: string, fresh: boolean): Promise<string> {
  if (existsSync(KEPT) && !fresh) return KEPT
  const draft = `${KEPT}.partial`
  rmSync(draft, { recursive: true, force: true })
  mkdirSync(draft, { recursive: true })
  const { data, spareVectors, sparePassages } = partsOf(draft)
  const vectors = join(draft, 'vectors')
  console.error(`Preparing the corpus, which is then kept in ${KEPT}.`)
  const corpus = await prepareCorpus(collections, { documents: vectors, spare: spareVectors })
  writeFileSync(sparePassages, JSON.stringify(corpus.spare))
  console.error('Writing it to ingest.')
  await write(data, corpus, vectors)
  console.error('Building the shards, and loading them at the edge.')
  await replicate(data, Object.keys(corpus.documents))
  for (const folder of [vectors, KEPT]) rmSync(folder, { recursive: true, force: true })
  renameSync(draft, KEPT)
  return KEPT
}
