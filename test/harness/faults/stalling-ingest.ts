// The write path on real NATS, in this process, with a switch that freezes it before any one request.
// Its model is a stand-in, since no vector is looked at.
import { setTimeout as sleep } from 'node:timers/promises'
import { submit } from '../../../ingest/changes/submit.ts'
import { IngestMetrics } from '../../../ingest/context.ts'
import { recentVectors } from '../../../ingest/embedding/body-builder.ts'
import { EmbeddingQueue } from '../../../ingest/embedding/embedding-queue.ts'
import { pendingBuilds } from '../../../ingest/generations/rollout.ts'
import { ingestSettingsSchema } from '../../../ingest/settings.ts'
import { Core } from '../../../ingest/stores/core.ts'
import { WAKE_PREFIX } from '../../../ingest/stores/streams.ts'
import { Dispatcher } from '../../../ingest/writing/dispatcher.ts'
import type { Fleet } from '../fleet.ts'
import { REGIONS } from './workload.ts'

const settings = ingestSettingsSchema.parse({ regions: REGIONS, auth: { jwks: { keys: [] } } })

function standIn(name: string, fingerprint: string) {
  const embedder = {
    identity: { name, fingerprint, pooling: 'mean', dimension: 2 },
    concurrency: 1,
    embed: async (texts) => texts.map(() => ({ vector: Float32Array.of(1, 0) })),
  }
  const chunk = async ({ text }) => text.split(' ').map((word) => ({ text: word, headings: [] }))
  return { chunk, embedder, queue: new EmbeddingQueue(embedder, 1) }
}

const standard = standIn('stand-in', 'f'.repeat(64))
const other = standIn('other', 'e'.repeat(64))

export const OTHER_MODEL = other.embedder.identity

export async function isBuilding(core: Core, tenant: string) {
  const row = await core.tenants.get(tenant)
  return row !== null && pendingBuilds(row.value, core).length > 0
}

export async function openStallingIngest(fleet: Fleet) {
  let onRequest = (_subject: string) => {}
  let frozen: Promise<void> | null = null

  async function connect(user: string) {
    const connection = await fleet.connect(user)
    const [request, subscribe] = [connection.request.bind(connection), connection.subscribe.bind(connection)]
    connection.request = async (subject, ...rest) => {
      onRequest(subject)
      await frozen
      return request(subject, ...rest)
    }
    connection.subscribe = (subject, options) => {
      // Only the test says who works.
      if (subject.startsWith(WAKE_PREFIX)) return
      if (!subject.startsWith('nearside-process.')) return subscribe(subject, options)
      // A rival takes five seconds of silence for a no. This spares the wait.
      return subscribe(subject, {
        callback: (error, asked) => (frozen ? asked.respond('no') : options.callback(error, asked)),
      })
    }
    return connection
  }

  const connections = { core: await connect('ingest'), regions: {} }
  for (const region of REGIONS) connections.regions[region] = await connect(`ingest-${region}`)
  const core = await Core.open(connections, settings)

  return {
    core,
    /** Freezes before the `count`th request that `counts`, unless the function returned is called first. */
    freezeAt(count: number, counts: (subject: string) => boolean, onFrozen: (stall) => void) {
      let left = count
      onRequest = (subject) => {
        if (!counts(subject) || --left !== 0) return
        frozen = new Promise((wake) => {
          const thaw = () => {
            frozen = null
            wake()
          }
          onFrozen({ subject, thaw })
        })
      }
      return () => {
        onRequest = () => {}
      }
    },
    /** Starts on the tenant. The function returned waits until nothing is left to do, and then stops. */
    work(tenant: string, observer: Core) {
      const log = { debug() {}, warn() {} }
      const context = {
        settings,
        core,
        models: { standard, load: async () => other },
        recentVectors: recentVectors(),
        metrics: new IngestMetrics(),
        log,
      }
      const stopping = new AbortController()
      const dispatcher = new Dispatcher(context, stopping.signal)
      dispatcher.wake(tenant)
      return async () => {
        const waking = setInterval(() => dispatcher.wake(tenant), 10)
        // Twice, since the first round may queue more.
        for (const _round of [1, 2]) await submit(observer, tenant, { changes: [] }, 60_000)
        while (await isBuilding(observer, tenant)) await sleep(5)
        clearInterval(waking)
        stopping.abort()
        await dispatcher.stopped()
      }
    },
    close: () =>
      Promise.all([connections.core, ...Object.values(connections.regions)].map((each) => each.close())),
  }
}
