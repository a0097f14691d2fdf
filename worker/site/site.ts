import shardModule from '../../dist/wasm/shard.wasm'
import { parseSiteManifest } from '../../shared/replication/site-format.ts'
import type { BuiltSite } from '../../shared/settings/built-site.ts'
import { ShardKernel } from '../../shared/shard/memory-pool.ts'
import { createEdge, type EdgeEnv } from '../http/app.ts'
import { servePlayground } from '../http/playground.ts'
import { type Clock, workersClock } from '../runtime/clock.ts'
import type { LoadModel } from '../runtime/models/edge-model.ts'
import { SiteStore } from './site-store.ts'
import { StaticRetriever } from './static-retriever.ts'

declare const NEARSIDE_SITE: BuiltSite

/** The Worker that `nearside build` writes: the stateless edge over a static shard. */
export function createSite(loadModel: LoadModel): ExportedHandler<EdgeEnv> {
  const store = new SiteStore(parseSiteManifest(NEARSIDE_SITE.manifest), new ShardKernel(shardModule))
  let clock: Clock | undefined
  return createEdge({
    loadModel,
    playground: servePlayground,
    builtSettings: NEARSIDE_SITE.settings,
    retriever(env) {
      clock ??= workersClock()
      return new StaticRetriever(store, env.ASSETS, clock)
    },
  })
}
