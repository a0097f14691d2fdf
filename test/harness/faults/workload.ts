// The seeded changes. Every chunk says which text it is from, and every document which change wrote it.
import { DEFAULT_EMBEDDER } from '../../../node/models/presets.ts'
import { packagePath } from '../../../node/system/package-path.ts'

export const REGIONS = ['eu', 'apac']
export const TENANTS = ['one-shard', 'two shards']
/** Only the first region's edge is deployed with the second model. */
export const MODELS = [DEFAULT_EMBEDDER, packagePath('test/fixtures/models/tiny/embedder')]

/** Every chunk has this word, so a keyword search lists a shelf's chunks. */
export const COMMON_WORD = 'ledger'

// More than a log entry holds, so that such a document is published and applied in pieces.
const LARGE_SECTIONS = 70
const SMALL_TEXTS = ['amber', 'birch', 'cedar', 'delta', 'ember', 'fjord', 'grove', 'heron', 'ivory']
const LARGE_TEXTS = ['moss', 'reed']
const DOCUMENTS_PER_SHELF = 25
const PLACEMENTS = [['eu'], ['apac'], ['apac', 'eu']]

export interface Step {
  serial: number
  tenant: string
  id: string
  shelf: number
  writer: 'http' | 'nats'
  /** The document after this change, or null if it deletes. */
  state: { text: string; regions: string[] } | null
  /** What is sent. */
  change: { op: string; id: string; version?: number }
}

export function chunksOf(text: string): string[] {
  const count = LARGE_TEXTS.includes(text) ? LARGE_SECTIONS : 1 + (SMALL_TEXTS.indexOf(text) % 3)
  return Array.from({ length: count }, (_, part) => `${COMMON_WORD} ${text} ${part}`)
}

export const pick = <Item>(random: () => number, items: readonly Item[]) =>
  items[Math.floor(random() * items.length)]

/**
 * Two documents in three have versions and get changes from both writers, in whatever order those
 * arrive. The others have none: only the NATS writer changes them, and its order must hold.
 */
export function planChanges(random: () => number, count: number): Step[] {
  const documents = Math.ceil(count / 20)
  const latest = new Map<string, Step>()
  const steps: Step[] = []
  for (let serial = 1; serial <= count; serial += 1) {
    const large = random() < 0.02
    // Skewed, so that some documents change several times in one batch and others rest for long.
    const index = Math.floor(random() ** 2 * documents)
    const tenant = pick(random, TENANTS)
    const id = large ? 'large' : `doc/${index}`
    const shelf = large ? -1 : Math.floor(index / DOCUMENTS_PER_SHELF)
    const versioned = large || index % 3 !== 1
    const before = latest.get(`${tenant}/${id}`)?.state
    const roll = random()
    const moves = before && roll > 0.75
    const keepsRegions = before && !moves && !versioned
    const text = moves ? before.text : pick(random, large ? LARGE_TEXTS : SMALL_TEXTS)
    const state =
      roll < 0.2 ? null : { text, regions: keepsRegions ? before.regions : pick(random, PLACEMENTS) }
    const fields = state && {
      text: chunksOf(text)
        .map((chunk, part) => `# ${part}\n\n${chunk}`)
        .join('\n\n'),
      format: 'markdown',
      metadata: { tenant, serial, shelf },
      regions: keepsRegions ? undefined : state.regions,
    }
    const change = { op: state ? 'upsert' : 'delete', id, version: versioned ? serial : undefined, ...fields }
    const writer = versioned && random() < 0.7 ? 'http' : 'nats'
    steps.push({ serial, tenant, id, shelf, writer, state, change })
    latest.set(`${tenant}/${id}`, steps[serial - 1])
  }
  return steps
}
