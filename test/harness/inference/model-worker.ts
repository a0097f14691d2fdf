// The edge's model loader behind a few routes, for the benchmark and the tests.
import { NearsideError } from '../../../shared/base/errors.ts'
import type { TextKind } from '../../../shared/model/model.ts'
import type { EdgeModel, LoadModel, ModelAssets } from '../../../worker/runtime/models/edge-model.ts'

export interface EmbedRequest {
  fingerprint: string
  texts: string[]
  kind: TextKind
}

export interface EmbedReply {
  ids: number[]
  vector: number[]
  tokens: number
  truncated: boolean
}

interface ModelWorker {
  fetch(request: Request, env: { ASSETS: ModelAssets }): Promise<Response>
}

export function modelWorker(loadModel: LoadModel): ModelWorker {
  const models = new Map<string, EdgeModel>()

  async function answer(route: string, body: EmbedRequest, assets: ModelAssets): Promise<unknown> {
    // Starts miniflare's stand-in for the asset service, which is no part of a cold start.
    if (route === '/wake') return (await assets.fetch('https://assets.invalid/absent')).status
    const model = models.get(body.fingerprint) ?? (await loadModel(assets, body.fingerprint))
    models.set(body.fingerprint, model)
    const results = await Promise.all(
      body.texts.map(async (text) => {
        const tokenized = model.tokenize(text, body.kind)
        return { ids: tokenized.ids, ...(await model.embed(tokenized)) }
      }),
    )
    if (route === '/tokens') return results.reduce((total, { tokens }) => total + tokens, 0)
    if (route === '/bytes') return model.bytes
    return results.map(
      (result): EmbedReply => ({ ...result, ids: [...result.ids], vector: [...result.vector] }),
    )
  }

  return {
    async fetch(request, env) {
      try {
        return Response.json(await answer(new URL(request.url).pathname, await request.json(), env.ASSETS))
      } catch (error) {
        if (!(error instanceof NearsideError)) throw error
        return new Response(`${error.code}: ${error.message}`, { status: error.status })
      }
    },
  }
}
