/** The first stage on this edge: open the tenant's index, wait for the processor, embed, search. */
import { NearsideError } from '../../shared/base/errors.ts'
import type { Embedding } from '../../shared/model/model.ts'
import { knowsWord, readsOnlyEnglish } from '../../shared/model/reading.ts'
import type { Findings } from '../../shared/shard/findings.ts'
import { synonymsIn, withSynonyms } from '../../shared/shard/keyword/synonyms.ts'
import { corrected, wordsToCheck } from '../../shared/shard/keyword/typos.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { Ticket } from '../admission/admission-queue.ts'
import { LATE, within } from '../runtime/clock.ts'
import type { EdgeModel } from '../runtime/models/edge-model.ts'
import type { Freshness, LegRanks, RetrievalQuery, TenantIndex } from '../runtime/retriever.ts'
import type { RequestContext } from './context.ts'
import { fallBack, type Reason } from './fallbacks.ts'
import type { Plan } from './plan.ts'
import { relevanceFloors } from './relevance-floors.ts'

/** A search that has begun is nearly done, and throwing it away would save nothing. */
const SEARCH_WAIT_MS_MIN = 100
/** Lets the retriever's own refusal, which says more, come before our timer. */
const REFUSAL_GRACE_MS = 1000

export interface Found extends Partial<Findings> {
  correctedQuery?: string
  /** What a model is to read: the query with its typos corrected and its synonyms added. */
  query: string
  /** Whether the tenant's model reads other languages than English. */
  multilingual?: boolean
  candidates: Candidate[]
  ranks?: LegRanks[]
  vector?: Float32Array
  /** Absent when another edge did the search. */
  index?: TenantIndex
  /** Names this very list, revision included. Absent when nothing built on it may be cached. */
  key?: string
  /** Names the documents and options that were searched, whatever the query. */
  scope?: string
}

/** The candidates, from the best source that can be had in time: this edge, or else a fallback. */
export async function retrieve(context: RequestContext, plan: Plan, query: string): Promise<Found> {
  const { edge, progress, arrivedAtMs } = context
  async function search(text: string, checksSpelling: boolean): Promise<Found> {
    const local = new LocalRetrieval(context, plan, text, checksSpelling)
    const result = await local.inFull()
    return 'reason' in result ? fallBack(context, plan, local, result) : result
  }
  // Most queries have no typo. So the shards are asked about the spelling with the search, not before it.
  const first = await search(query, plan.request.typos !== false)
  const { corrections = [] } = first
  const found =
    corrections.length > 0
      ? {
          ...(await search(corrected(query, corrections), false)),
          corrections,
          correctedQuery: corrected(plan.request.query, corrections),
        }
      : first
  progress.retrievalLatencyMs = progress.measured(edge.clock.now() - arrivedAtMs)
  const { prefer, slice } = plan
  if (prefer === undefined || slice.offset > 0) return found
  const { candidates } = found
  return {
    ...found,
    candidates: [...prefer(candidates.slice(0, slice.pageSize)), ...candidates.slice(slice.pageSize)],
  }
}

export class LocalRetrieval {
  readonly query: string
  readonly #context: RequestContext
  readonly #plan: Plan
  readonly #checksSpelling: boolean
  #index: TenantIndex | undefined
  /** Set once the query has been embedded with it. */
  #model: EdgeModel | undefined

  constructor(context: RequestContext, plan: Plan, query: string, checksSpelling = false) {
    this.#checksSpelling = checksSpelling
    this.#context = context
    this.#plan = plan
    this.query = query
  }

  /** The query's vector and the cosines of the `count` nearest chunks, if the processor has room for that. */
  async nearest(count: number): Promise<{ vector: Float32Array; cosines: number[] } | undefined> {
    const { progress } = this.#context
    const { reused } = progress
    const index = await this.#open()
    const embedding = index.model && (await this.#embed(index.model.fingerprint))
    progress.reused = reused
    if (embedding === null || 'reason' in embedding) return undefined
    const query = { vector: embedding.vector, filter: this.#plan.filter, topK: count, maxPerDocument: count }
    const { candidates } = await this.#ask('search', (freshness) => index.search(query, freshness))
    return candidates?.length
      ? { vector: query.vector, cosines: candidates.map(({ score }) => score) }
      : undefined
  }

  async inFull(): Promise<Found | Reason> {
    const { edge, progress, loadModel } = this.#context
    if (this.#plan.mode === 'keyword') return this.byKeyword()
    if (!this.#hasRoom()) return { reason: 'overloaded' }
    const { models, settings } = edge
    const usual = settings.model
    // On a cold start, the model and the shard load side by side.
    if (usual !== undefined && models.isEmpty) models.start(usual, () => loadModel(usual), this.#context)
    const { model } = await this.#open()
    if (model === null) return this.byKeyword()
    const embedding = await this.#embed(model.fingerprint)
    if ('reason' in embedding) return embedding
    if (embedding.truncated) {
      const detail = `Only the query's first ${embedding.tokens} tokens were embedded.`
      progress.degrade({ stage: 'embed', reason: 'truncated', detail })
    }
    return this.#search(embedding.vector)
  }

  async byKeyword(): Promise<Found | Reason> {
    if (!this.#hasRoom()) return { reason: 'overloaded' }
    await this.#open()
    return (await this.#inSlot(0, async () => true)) ? this.#search(undefined) : { reason: 'overloaded' }
  }

  /** For a caller that has its own bound on how often it does this. */
  async byKeywordUnqueued(): Promise<Found> {
    return this.#search(undefined)
  }

  /** Asked before anything else, so that a refusal costs next to nothing. */
  #hasRoom(): boolean {
    return this.#context.edge.queue.admits(this.#ticket(0))
  }

  #ticket(embedCost: number): Ticket {
    const { client, priority, deadline } = this.#plan
    const { costs, settings } = this.#context.edge
    const cost = embedCost + costs.searchCost
    const share = priority === 'low' ? settings.admission.lowPriorityShare : 1
    // In a queue, the next holder of the slot can come between this embedding and its search.
    const waitMsMax = (deadline.slackMs - costs.estimateMs(cost) - costs.typicalSlotMs) * share
    return { client, priority, cost, waitMsMax, mayBeLate: !deadline.budget.explicit }
  }

  async #inSlot<T>(embedCost: number, work: () => Promise<T>): Promise<T | undefined> {
    const { edge, progress, signal } = this.#context
    const { deadline } = this.#plan
    const sinceMs = deadline.elapsedMs
    const slot = await edge.queue.run(this.#ticket(embedCost), signal, work)
    if (slot === null) return undefined
    deadline.charge(sinceMs, slot.waitedMs + slot.workedMs)
    progress.note('queue', progress.measured(slot.waitedMs))
    if (embedCost > 0) progress.note('embed', progress.measured(slot.workedMs))
    return slot.value
  }

  async #embed(fingerprint: string): Promise<Embedding | Reason> {
    const { edge, progress } = this.#context
    const { caches, costs, models, instruments } = edge
    const { cacheKey, deadline } = this.#plan
    const model = models.loaded(fingerprint) ?? (await this.#awaitModel(fingerprint))
    if ('reason' in model) return model
    this.#model = model
    const text = withSynonyms(this.query, synonymsIn(this.query, this.#index?.synonyms))
    const key = cacheKey(fingerprint, text)
    const known = caches.vectors.get(key)
    if (known !== undefined) {
      progress.reused = 'vector'
      return (await this.#inSlot(0, async () => known)) ?? { reason: 'overloaded' }
    }
    const tokenized = model.tokenize(text, 'query')
    const cost = costs.embedCost(tokenized.ids.length)
    if (deadline.budget.explicit && costs.estimateMs(cost) > deadline.remainingMs)
      return { reason: 'deadline' }
    const input = await model.ready(tokenized)
    const embedding = await this.#inSlot(cost, () => model.embed(input))
    if (embedding === undefined) return { reason: 'overloaded' }
    models.account(model)
    instruments.tokens.add({ kind: 'embedded' }, embedding.tokens)
    caches.vectors.set(key, embedding)
    return embedding
  }

  async #awaitModel(fingerprint: string): Promise<EdgeModel | Reason> {
    const { edge, progress, loadModel } = this.#context
    const { models, settings, log } = edge
    const { deadline } = this.#plan
    const waitMs = deadline.budget.explicit ? deadline.slackMs / 2 : settings.budgets.coldWaitMs
    progress.cold = true
    try {
      const load = (): Promise<EdgeModel> => loadModel(fingerprint)
      const model = await progress.timed('model', () =>
        models.obtain(fingerprint, load, waitMs, this.#context),
      )
      return model === LATE ? { reason: 'cold' } : model
    } catch (error) {
      if (!(error instanceof NearsideError) || error.code === 'cancelled') throw error
      log.error({ err: error, fingerprint }, 'the model cannot be loaded')
      return { reason: 'model_missing', detail: error.message }
    } finally {
      deadline.restartBudget()
    }
  }

  #freshness(): Freshness {
    const { request, deadline } = this.#plan
    const { writeToken, maxStalenessMs } = request
    const { edge, arrivedAtMs } = this.#context
    const slackMs = Math.max(0, deadline.slackMs)
    if (deadline.budget.explicit) return { writeToken, maxStalenessMs, waitMs: slackMs, coldWaitMs: slackMs }
    const { writeWaitMs, coldWaitMs } = edge.settings.budgets
    const forWriteMs = writeToken === undefined ? 0 : arrivedAtMs + writeWaitMs - edge.clock.now()
    return { writeToken, maxStalenessMs, waitMs: Math.max(deadline.budget.ms, forWriteMs), coldWaitMs }
  }

  /** Calls the retriever under the deadline. */
  async #ask<T>(stage: string, call: (freshness: Freshness) => Promise<T>): Promise<T> {
    const { edge, progress, signal, waitUntil } = this.#context
    const { deadline } = this.#plan
    const freshness = this.#freshness()
    const limitMs = deadline.budget.explicit
      ? Math.max(SEARCH_WAIT_MS_MIN, deadline.remainingMs)
      : freshness.waitMs + freshness.coldWaitMs + REFUSAL_GRACE_MS
    const pending = call(freshness)
    // A shard that has begun to load for this request goes on loading for the next.
    waitUntil(pending.catch(() => {}))
    const reply = await progress.timed(stage, () => within(edge.clock, limitMs, pending, signal))
    if (reply !== LATE) return reply
    if (freshness.writeToken !== undefined) {
      throw new NearsideError('not_caught_up', 'The write has not reached this edge yet; try again shortly.')
    }
    throw new NearsideError(
      'deadline_exceeded',
      'The index did not answer in time; raise "budgetMs" or retry.',
    )
  }

  async #open(): Promise<TenantIndex> {
    if (this.#index !== undefined) return this.#index
    const { tenant, deadline } = this.#plan
    const sinceMs = deadline.elapsedMs
    this.#index = await this.#ask('open', (freshness) => this.#context.retriever().open(tenant, freshness))
    // Opening a warm index takes no time to speak of, so this was a cold start or a write on its way.
    if (deadline.elapsedMs - sinceMs >= deadline.budget.ms / 2) deadline.restartBudget()
    return this.#index
  }

  async #search(vector: Float32Array | undefined): Promise<Found> {
    const plan = this.#plan
    const { cacheKey, deadline } = plan
    const { edge, progress } = this.#context
    const { caches, instruments } = edge
    const index = await this.#open()
    const { prefix, maxPerDocument, writeToken, facets, relevantOnly } = plan.request
    const tokenizer = this.#model?.tokenizer
    const multilingual = tokenizer && !readsOnlyEnglish(tokenizer)
    const synonyms = synonymsIn(this.query, index.synonyms)
    const mode = vector === undefined ? 'keyword' : plan.mode
    const options = {
      ...plan.slice,
      filter: plan.filter,
      prefix,
      maxPerDocument,
      facets,
      facetFloors:
        facets && relevantOnly
          ? relevanceFloors(this.#context, { query: this.query, index, multilingual })
          : undefined,
      synonyms,
      explain: plan.withRanks,
    }
    const spellcheck = this.#checksSpelling
      ? wordsToCheck(this.query, tokenizer && ((word) => knowsWord(tokenizer, word)))
      : []
    const resultKey = cacheKey(index.model?.fingerprint, mode, options, spellcheck, this.query)
    const known = caches.results.get(resultKey)
    const query: RetrievalQuery = {
      ...{ ...options, vector, knownRevision: known?.revision },
      text: mode === 'vector' ? undefined : this.query,
      spellcheck: spellcheck.length > 0 ? spellcheck : undefined,
      readsOnlyEnglish: tokenizer && readsOnlyEnglish(tokenizer),
    }
    const retrieval = await this.#ask('search', (freshness) => index.search(query, freshness))

    const { revision, stalenessMs } = retrieval
    progress.stalenessMs = stalenessMs
    progress.cold ||= retrieval.cold
    if (retrieval.cold || writeToken !== undefined) deadline.restartBudget()
    if (retrieval.stale) progress.degrade({ stage: 'replica', reason: 'stale' })
    if (retrieval.leftOut) {
      const detail = `Passages left out, as their documents kept changing: ${retrieval.leftOut}.`
      progress.degrade({ stage: 'search', reason: 'changed', detail })
    }
    if (stalenessMs !== null) instruments.staleness.observe({}, stalenessMs / 1000)
    const {
      candidates,
      ranks,
      corrections,
      facets: counts,
    } = retrieval.candidates === null ? (known ?? {}) : retrieval
    const result = { candidates: candidates ?? [], ranks, corrections, facets: counts }
    if (retrieval.candidates === null) progress.reused = 'result'
    else caches.results.set(resultKey, { ...result, revision })
    const scope = cacheKey(revision, index.model?.fingerprint, mode, options, plan.request.boost)
    return {
      ...{ ...result, vector, index, scope },
      query: withSynonyms(this.query, synonyms),
      multilingual,
      key: scope && JSON.stringify([scope, this.query]),
    }
  }
}
