import shardModule from '../../dist/wasm/shard.wasm'
import { ShardKernel } from '../../shared/shard/memory-pool.ts'
import type { BuiltSite } from '../../shared/site/built-site.ts'
import { parseSiteManifest } from '../../shared/site/site-format.ts'
import { createEdge, type EdgeEnv } from '../app.ts'
import type { LoadModel } from '../models/edge-model.ts'
import { servePlayground } from '../playground/serve.ts'
import { type Clock, workersClock } from '../time/clock.ts'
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
