import { hasCode, NearsideError } from '../../shared/base/errors.ts'
import {
  CHAT_MODEL,
  type EmbeddingsResponse,
  embeddingsRequestSchema,
  embeddingsResponseSchema,
  type ModelList,
  modelListSchema,
} from '../../shared/wire/openai.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { embedTexts, servingModel } from '../query/embeddings.ts'
import { OPENAI_FAILURES } from './openai-error.ts'
import type { EdgeRoute } from './route.ts'
import { identify, readJson } from './route.ts'

/** Little-endian float32, which is what OpenAI's clients ask for by default. */
function toBase64({ buffer, byteOffset, byteLength }: Float32Array): string {
  return btoa(String.fromCharCode(...new Uint8Array(buffer, byteOffset, byteLength)))
}

export const EMBEDDINGS_ROUTE: EdgeRoute = {
  method: 'post',
  path: '/v1/embeddings',
  summary: "Embeds texts with the edge's model, as OpenAI's embeddings do.",
  request: embeddingsRequestSchema,
  response: embeddingsResponseSchema,
  ...OPENAI_FAILURES,
  async handle(context) {
    const { tenant } = await identify(context)
    const request = parseWith(embeddingsRequestSchema, await readJson(context))
    const model = await servingModel(context, tenant)
    if (model === undefined) {
      throw new NearsideError('model_missing', 'This edge has no default model; set "model" in its settings.')
    }
    const { name, dimension } = model.identity
    if ((request.dimensions ?? dimension) !== dimension) {
      throw new NearsideError(
        'invalid_request',
        `"dimensions" must be ${dimension} for ${name}, or left out.`,
      )
    }
    const texts = [request.input].flat()
    const embeddings = await embedTexts(context, tenant, model, texts, request.input_type ?? 'query')
    const tokens = embeddings.reduce((sum, embedding) => sum + embedding.tokens, 0)
    return Response.json({
      object: 'list',
      model: name,
      data: embeddings.map(({ vector, truncated }, index) => ({
        object: 'embedding',
        index,
        embedding: request.encoding_format === 'base64' ? toBase64(vector) : Array.from(vector),
        truncated: truncated || undefined,
      })),
      usage: { prompt_tokens: tokens, total_tokens: tokens },
    } satisfies EmbeddingsResponse)
  },
}

export const MODELS_ROUTE: EdgeRoute = {
  method: 'get',
  path: '/v1/models',
  summary: "Lists the chat model's name and the embedding model's.",
  response: modelListSchema,
  ...OPENAI_FAILURES,
  async handle(context) {
    const { tenant } = await identify(context)
    const embedder = await servingModel(context, tenant).catch((error) => {
      if (!hasCode(error, 'model_missing')) throw error
    })
    const ids = embedder ? [CHAT_MODEL, embedder.identity.name] : [CHAT_MODEL]
    const data = ids.map((id) => ({ id, object: 'model', created: 0, owned_by: 'nearside' }) as const)
    return Response.json({ object: 'list', data } satisfies ModelList)
  },
}
