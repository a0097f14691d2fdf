import { startAggregator } from '../../aggregator/start.ts'
import { openCrossEncoder } from '../../node/models/pool.ts'
import { RemoteCrossEncoder } from '../../node/models/remote/remote-cross-encoder.ts'
import type { CrossEncoder } from '../../shared/model/model.ts'
import { prepareConfigured, type ServedTier, type Serving } from './serving.ts'
import { aggregatorSettingsOf } from './tier-settings.ts'

export async function serve(
  { config, secrets, address, log, resources }: Serving,
  region: string,
): Promise<ServedTier> {
  const settings = aggregatorSettingsOf(config, region, secrets)
  const { aggregator, rerankServer } = config.regions[region]

  async function open(name: string, threads: number | undefined): Promise<CrossEncoder> {
    const pool = await openCrossEncoder(await prepareConfigured(config, name), { threads })
    return resources.keep(pool, () => pool.close())
  }

  // Beside a remote server, the local model only lends its tokenizer.
  const local = await open(config.models.reranker, rerankServer ? 1 : aggregator.threads)
  const apiKey = secrets.get('NEARSIDE_RERANK_API_KEY')
  const reranker = rerankServer ? new RemoteCrossEncoder({ ...rerankServer, apiKey }, local) : local
  const small = config.models.smallReranker
  const smallReranker = small === undefined ? undefined : await open(small, aggregator.threads)
  const tier = await startAggregator({ settings, reranker, smallReranker, log, address })
  resources.defer(() => tier.stop())
  return { url: tier.url }
}
