import { setTimeout as sleep } from 'node:timers/promises'
import { AuthorizationError } from '@nats-io/nats-core'
import { type IngestModelOptions, openIngestModels } from '../../ingest/embedding/ingest-models.ts'
import type { IngestModels } from '../../ingest/embedding/models.ts'
import { type IngestTierOptions, type RunningIngest, startIngest } from '../../ingest/start.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { modelIn, pathIn } from './config.ts'
import { prepareConfigured, type ServedTier, type Serving } from './serving.ts'
import { ingestAccessOf, ingestSettingsOf } from './tier-settings.ts'

// Long enough for a cluster that was started at the same moment to elect its leaders.
const BROKER_WAIT_MS = 60_000
const BROKER_RETRY_MS = 500

function mayPass(error: unknown): boolean {
  if (!(error instanceof NearsideError)) return !(error instanceof Error && 'syscall' in error)
  return error.code === 'unavailable' && !(error.cause instanceof AuthorizationError)
}

async function startOnceBrokerAnswers(options: IngestTierOptions): Promise<RunningIngest> {
  const giveUpAtMs = Date.now() + BROKER_WAIT_MS
  for (let attempt = 0; ; attempt += 1) {
    try {
      return await startIngest(options)
    } catch (cause) {
      if (!mayPass(cause)) throw cause
      if (Date.now() > giveUpAtMs) {
        throw new NearsideError('unavailable', `NATS was not ready within a minute: ${messageOf(cause)}`, {
          cause,
        })
      }
      if (attempt === 0) options.log.warn({ cause: messageOf(cause) }, 'waiting up to a minute for NATS')
      await sleep(BROKER_RETRY_MS)
    }
  }
}

export async function openEmbedders(
  { config, secrets, resources }: Pick<Serving, 'config' | 'secrets' | 'resources'>,
  onLoad?: IngestModelOptions['onLoad'],
): Promise<IngestModels> {
  const { threads, vectorCache, embeddingServer } = config.ingest
  const opened = await openIngestModels(
    {
      standard: await prepareConfigured(config, config.models.embedder),
      runtime: config.models.runtime,
      device: config.models.device,
      threads,
      vectorCache: vectorCache && pathIn(config, vectorCache),
      remote: embeddingServer && { ...embeddingServer, apiKey: secrets.get('NEARSIDE_EMBEDDING_API_KEY') },
      onLoad,
    },
    resources,
  )
  return { ...opened, load: (name) => opened.load(modelIn(config, name)) }
}

export async function serve(
  serving: Serving,
  _region: string,
  embedders?: IngestModels,
): Promise<ServedTier> {
  const { config, secrets, address, log, resources } = serving
  const settings = ingestSettingsOf(config, secrets)
  const nats = ingestAccessOf(config, secrets)
  const models = embedders ?? (await openEmbedders(serving))
  const { drainMs } = config.ingest
  const tier = await startOnceBrokerAnswers({ settings, nats, models, address, log, drainMs })
  resources.defer(() => tier.stop())
  return { url: tier.url, failure: tier.cutOff }
}
