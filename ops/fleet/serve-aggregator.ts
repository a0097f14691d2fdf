import type { Rerankers } from '../../aggregator/rerank-service.ts'
import { startAggregator } from '../../aggregator/start.ts'
import { openCrossEncoder } from '../../node/models/pool.ts'
import { rerankerFor } from '../../node/models/presets.ts'
import { RemoteCrossEncoder } from '../../node/models/remote/remote-cross-encoder.ts'
import type { CrossEncoder } from '../../shared/model/model.ts'
import { prepareConfigured, type ServedTier, type Serving } from './serving.ts'
import { aggregatorSettingsOf } from './tier-settings.ts'

export async function openRerankers(
  { config, secrets, resources }: Pick<Serving, 'config' | 'secrets' | 'resources'>,
  region: string,
): Promise<Rerankers> {
  const { aggregator, rerankServer } = config.regions[region]

  async function open(name: string, threads: number | undefined): Promise<CrossEncoder> {
    const pool = await openCrossEncoder(await prepareConfigured(config, name), {
      threads,
      device: config.models.device,
    })
    return resources.keep(pool, () => pool.close())
  }

  // Beside a remote server, the local model only lends its tokenizer.
  const local = await open(
    config.models.reranker ?? rerankerFor(config.models.embedder),
    rerankServer ? 1 : aggregator.threads,
  )
  const apiKey = secrets.get('NEARSIDE_RERANK_API_KEY')
  const small = config.models.smallReranker
  let multilingual: Promise<CrossEncoder> | undefined
  return {
    openMultilingual() {
      multilingual ??= open(config.models.multilingualReranker, aggregator.threads)
      multilingual.catch(() => {
        multilingual = undefined
      })
      return multilingual
    },
    reranker: rerankServer ? new RemoteCrossEncoder({ ...rerankServer, apiKey }, local) : local,
    smallReranker: small === undefined ? undefined : await open(small, aggregator.threads),
  }
}

/** Aggregators in one process pass the same `rerankers`, since they share its cores. */
export async function serve(serving: Serving, region: string, rerankers?: Rerankers): Promise<ServedTier> {
  const { config, secrets, address, log, resources } = serving
  const settings = aggregatorSettingsOf(config, region, secrets)
  const models = rerankers ?? (await openRerankers(serving, region))
  const tier = await startAggregator({ settings, log, address, ...models })
  resources.defer(() => tier.stop())
  return { url: tier.url }
}
