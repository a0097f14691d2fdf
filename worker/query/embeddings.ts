import { NearsideError } from '../../shared/base/errors.ts'
import type { Embedding, TextKind } from '../../shared/model/model.ts'
import { BUDGET_MS_MAX } from '../../shared/wire/search.ts'
import { LATE } from '../runtime/clock.ts'
import type { EdgeModel } from '../runtime/models/edge-model.ts'
import type { RequestContext } from './context.ts'

/** About twenty seconds of one core. Bulk embedding belongs in ingest. */
const BATCH_TOKENS_MAX = 32_768

export async function awaitModel(
  context: RequestContext,
  fingerprint: string,
  waitMs: number,
): Promise<EdgeModel> {
  const load = (): Promise<EdgeModel> => context.loadModel(fingerprint)
  const model = await context.edge.models.obtain(fingerprint, load, waitMs, context)
  if (model === LATE) throw new NearsideError('unavailable', 'The model is still loading; try again shortly.')
  return model
}

/** The edge's default model or, if it has none, the one that the tenant's documents were embedded with. */
export async function servingModel(context: RequestContext, tenant: string): Promise<EdgeModel | undefined> {
  const { model, budgets } = context.edge.settings
  const freshness = { waitMs: 0, coldWaitMs: budgets.coldWaitMs }
  const fingerprint = model ?? (await context.retriever().open(tenant, freshness)).model?.fingerprint
  return fingerprint === undefined ? undefined : awaitModel(context, fingerprint, budgets.coldWaitMs)
}

/** Each text queues by itself, and a batch takes the last place, so searches get through in between. */
export async function embedTexts(
  context: RequestContext,
  tenant: string,
  model: EdgeModel,
  texts: readonly string[],
  kind: TextKind,
): Promise<Embedding[]> {
  const { queue, costs, clock, gate, models, instruments } = context.edge
  const leave = gate.enter(tenant)
  try {
    const inputs = texts.map((text) => model.tokenize(text, kind))
    if (inputs.reduce((tokens, { ids }) => tokens + ids.length, 0) > BATCH_TOKENS_MAX) {
      throw new NearsideError(
        'limit_exceeded',
        `"input" is over ${BATCH_TOKENS_MAX} tokens; send smaller batches.`,
      )
    }
    const priority = inputs.length > 1 ? 'low' : 'normal'
    const embeddings: Embedding[] = []
    for (const tokenized of inputs) {
      const input = await model.ready(tokenized)
      const waitMsMax = context.arrivedAtMs + BUDGET_MS_MAX - clock.now()
      const ticket = {
        client: tenant,
        priority,
        cost: costs.embedCost(input.ids.length),
        waitMsMax,
        mayBeLate: true,
      } as const
      const slot = await queue.run(ticket, context.signal, () => model.embed(input))
      if (slot === null)
        throw new NearsideError('overloaded', 'This edge is too busy to embed; try again shortly.')
      instruments.tokens.add({ kind: 'embedded' }, slot.value.tokens)
      embeddings.push(slot.value)
    }
    return embeddings
  } finally {
    models.account(model)
    leave()
  }
}
