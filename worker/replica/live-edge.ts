import { createEdge } from '../app.ts'
import type { LoadModel } from '../models/edge-model.ts'
import { LiveRetriever } from '../retrieval/live-retriever.ts'
import type { ReplicaEnv } from './environment.ts'

/** The edge whose shards follow the core. */
export function createLiveEdge(loadModel: LoadModel): ExportedHandler<ReplicaEnv> {
  return createEdge<ReplicaEnv>({
    loadModel,
    retriever: (env, _request, settings) => new LiveRetriever(env, settings.region),
  })
}
