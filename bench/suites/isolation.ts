// What one tenant's flood does to another's write, and what the worst documents cost.
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { assert, messageOf } from '../../shared/base/errors.ts'
import type { ChangesResponse } from '../../shared/wire/changes.ts'
import { DEFAULT_LIMITS } from '../../shared/wire/limits.ts'
import { readTexts } from '../../test/harness/corpus/rows.ts'
import { batchOf, type DevProcess, type Tenant, withDevProcess } from '../isolation/dev-process.ts'
import { type Flood, floodsOf } from '../isolation/floods.ts'
import { repeatTo, WORST_DOCUMENTS, type WorstDocument } from '../isolation/worst-documents.ts'
import type { BenchOptions } from '../main.ts'
import { printTable } from '../shard/report.ts'
import { median, timeMs } from '../support/timing.ts'

const QUIET_BYTES = 20_000
const PAUSE_MS = 100
const SLOWDOWN_MAX = 3
const DOCUMENT_SECONDS_MAX = 60
const DOCUMENT_MIB_MAX = 1024
// The default intake is full after about 1,200.
const PUBLISHED_MAX = 2000

type Row = Array<string | number>

async function sampleFor(durationMs: number, measure: () => Promise<number>): Promise<number[]> {
  const samplesMs: number[] = []
  const endAtMs = Date.now() + durationMs
  while (Date.now() < endAtMs) samplesMs.push(await sleep(PAUSE_MS).then(measure))
  return samplesMs
}

async function fillIntake(tenant: Tenant, change: Uint8Array): Promise<void> {
  for (let sent = 0; await tenant.publish(change); sent += 1) assert(sent < PUBLISHED_MAX, 'the intake fills')
}

/** Resolves once the flood is under way, to a promise of its end. */
async function begin(
  flood: Flood,
  tenant: Tenant,
  signal: AbortSignal,
): Promise<{ ended: Promise<unknown> }> {
  const { published } = flood
  const bodies = flood.bodies()
  async function postEach(): Promise<void> {
    for (let body = bodies.shift(); body; body = bodies.shift())
      await (await tenant.send('POST', '/v1/changes', body, signal)).text()
  }
  async function keepFull(change: Uint8Array): Promise<void> {
    while (!signal.aborted) await fillIntake(tenant, change).then(() => sleep(PAUSE_MS))
  }
  if (published) await fillIntake(tenant, published)
  const senders = published
    ? [keepFull(published)]
    : Array.from({ length: flood.atOnce ?? bodies.length }, postEach)
  // A server that refuses a body may close the connection before it is all sent.
  const expected = (error: unknown): void =>
    assert(signal.aborted || error instanceof TypeError, messageOf(error))
  return { ended: Promise.all(senders.map((sender) => sender.catch(expected))) }
}

async function floodRow(
  dev: DevProcess,
  flood: Flood,
  index: number,
  sample: (share: number) => Promise<number[]>,
): Promise<Row> {
  const usualMs = median(await sample(1 / 3))
  const tenants = await Promise.all(
    Array.from({ length: flood.tenants ?? 1 }, (_, at) => dev.tenant(`flood-${index}-${at}`)),
  )
  const stop = new AbortController()
  const begun = await Promise.all(tenants.map((tenant) => begin(flood, tenant, stop.signal)))
  const besideMs = await sample(1).finally(() => stop.abort())
  await Promise.all(begun.map(({ ended }) => ended))
  const deleteMs = await timeMs(() => Promise.all(tenants.map((tenant) => tenant.delete())))
  const [typical, worst] = [median(besideMs), Math.max(...besideMs)].map((ms) => ms / usualMs)
  const verdict = worst <= SLOWDOWN_MAX ? 'always' : typical <= SLOWDOWN_MAX ? 'at the median' : 'NO'
  return [
    flood.name,
    usualMs,
    besideMs.length,
    `${typical.toFixed(1)}×`,
    `${worst.toFixed(1)}×`,
    verdict,
    deleteMs,
  ]
}

async function documentRow(
  dev: DevProcess,
  { name, format, unit }: WorstDocument,
  bytes: number,
  idleBytes: number,
): Promise<Row> {
  const tenant = await dev.tenant('worst')
  const body = batchOf([{ op: 'upsert', id: 'a', format, text: repeatTo(bytes, unit) }])
  let isDone = false
  let outcome = ''
  const writing = timeMs(async () => {
    const { results } = (await (await tenant.send('POST', '/v1/changes', body)).json()) as ChangesResponse
    await tenant.settle()
    const stored = await tenant.send('GET', '/v1/documents')
    outcome = (await stored.text()).includes('"id"') ? 'applied' : (results[0].error?.code ?? 'refused')
  }).finally(() => {
    isDone = true
  })
  let peakBytes = 0
  while (!isDone) peakBytes = Math.max(peakBytes, await sleep(PAUSE_MS).then(dev.residentBytes))
  const [seconds, mib] = [(await writing) / 1000, (peakBytes - idleBytes) / 2 ** 20]
  await tenant.delete()
  return [
    name,
    outcome,
    seconds.toFixed(1),
    mib,
    seconds <= DOCUMENT_SECONDS_MAX && mib <= DOCUMENT_MIB_MAX ? 'yes' : 'NO',
  ]
}

export async function run({ collections, quick }: BenchOptions): Promise<void> {
  const [bytes, floodMs] = quick ? [2 ** 18, 1000] : [DEFAULT_LIMITS.documentBytesMax, 7500]
  const corpus = Buffer.from(
    (await readTexts(join(collections, 'wiki-75k/corpus.jsonl.gz'), 60_000)).join('\n\n'),
  )
  // A character that is cut at either end grows by a few bytes.
  const prose = (index: number, size: number): string =>
    corpus.toString('utf8', index * size, (index + 1) * size - 16)

  await withDevProcess(async (dev) => {
    const quiet = await dev.tenant('quiet')
    let written = 0
    function write(): Promise<number> {
      const body = batchOf([{ op: 'upsert', id: 'a', text: prose(written++, QUIET_BYTES) }])
      return timeMs(async () => {
        const reply = await (await quiet.send('POST', '/v1/changes', body)).text()
        assert(reply.includes('"applied"'), `the quiet tenant's write is applied, not: ${reply}`)
      })
    }
    const sample = (share: number): Promise<number[]> => sampleFor(share * floodMs, write)
    await sample(1 / 2)
    const rows: Row[] = []
    const floods = floodsOf(prose, bytes).filter(({ published }) => !(quick && published))
    for (const [index, flood] of floods.entries()) rows.push(await floodRow(dev, flood, index, sample))
    printTable(
      [
        'Beside',
        'Usual, ms',
        'Writes',
        'Median',
        'Slowest',
        `Within ${SLOWDOWN_MAX}×`,
        'Deleting the flood, ms',
      ],
      rows,
    )
  })

  await withDevProcess(async (dev) => {
    const idleBytes = await dev.residentBytes()
    const rows: Row[] = []
    for (const document of WORST_DOCUMENTS) rows.push(await documentRow(dev, document, bytes, idleBytes))
    const limits = `Within ${DOCUMENT_SECONDS_MAX} s and ${DOCUMENT_MIB_MAX} MiB`
    printTable([`${bytes / 2 ** 20} MiB of`, 'Outcome', 'Seconds', 'MiB over idle', limits], rows)
  })
}
