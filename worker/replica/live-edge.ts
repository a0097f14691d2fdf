import { createEdge } from '../app.ts'
import type { LoadModel } from '../models/edge-model.ts'
import { servePlayground } from '../playground/serve.ts'
import { LiveRetriever } from '../retrieval/live-retriever.ts'
import type { ReplicaEnv } from './environment.ts'

/** The edge whose shards follow the core. */
export function createLiveEdge(loadModel: LoadModel): ExportedHandler<ReplicaEnv> {
  return createEdge<ReplicaEnv>({
    loadModel,
    playground: servePlayground,
    retriever: (env, _request, settings) => new LiveRetriever(env, settings.region),
  })
}
