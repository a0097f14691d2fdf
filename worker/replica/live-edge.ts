import { createEdge } from '../http/app.ts'
import { servePlayground } from '../http/playground.ts'
import type { LoadModel } from '../runtime/models/edge-model.ts'
import type { ReplicaEnv } from './environment.ts'
import { LiveRetriever } from './live-retriever.ts'

/** The edge whose shards follow the core. */
export function createLiveEdge(loadModel: LoadModel): ExportedHandler<ReplicaEnv> {
  return createEdge<ReplicaEnv>({
    loadModel,
    playground: servePlayground,
    retriever: (env, _request, settings) => new LiveRetriever(env, settings.region),
  })
}
