import { type Address, type RunningTier, serveHttp } from '../node/server/http-server.ts'
import { Resources } from '../node/server/resources.ts'
import { type AggregatorOptions, createAggregator } from './app.ts'

/** Resolves once it is warm. The caller owns the rerankers. */
export function startAggregator(options: AggregatorOptions & { address: Address }): Promise<RunningTier> {
  return Resources.acquire(async (resources) => {
    const aggregator = createAggregator(options)
    const server = await serveHttp(
      `the ${options.settings.region} aggregator`,
      options.address,
      aggregator.fetch,
    )
    resources.defer(() => server.close())
    resources.defer(() => aggregator.drain())
    await aggregator.warm()
    return { url: server.url, stop: () => resources.release() }
  })
}
