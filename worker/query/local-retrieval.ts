/** The first stage on this edge: open the tenant's index, embed in turn, search. */
import { NearsideError } from '../../shared/base/errors.ts'
import type { Embedding } from '../../shared/model/model.ts'
import type { Candidate } from '../../shared/wire/search.ts'
import type { Ticket } from '../admission/admission-queue.ts'
import { LATE, within } from '../runtime/clock.ts'
import type { EdgeModel } from '../runtime/models/edge-model.ts'
import type { Freshness, LegRanks, RetrievalQuery, TenantIndex } from '../runtime/retriever.ts'
import type { Run } from './run.ts'

/** A search that has begun is nearly done, and throwing it away would save nothing. */
const SEARCH_WAIT_MS_MIN = 100
/** Lets the retriever's own refusal, which says more, come before our timer. */
const REFUSAL_GRACE_MS = 1000

export interface Found {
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

/** Why the query could not be embedded here. */
export interface Obstacle {
  reason: 'overloaded' | 'cold' | 'deadline' | 'model_missing'
  detail?: string
}

export function isObstacle(outcome: object): outcome is Obstacle {
  return 'reason' in outcome
}

export class LocalRetrieval {
  readonly query: string
  readonly #run: Run
  #index: TenantIndex | undefined

  constructor(run: Run, query: string) {
    this.#run = run
    this.query = query
  }

  /** The query's vector and the cosines of the `count` nearest chunks, if the processor has room for that. */
  async nearest(count: number): Promise<{ vector: Float32Array; cosines: number[] } | undefined> {
    const { plan, progress } = this.#run
    const { reused } = progress
    const index = await this.#open()
    const embedding = index.model && (await this.#embed(index.model.fingerprint))
    progress.reused = reused
    if (embedding === null || isObstacle(embedding)) return undefined
    const query = { vector: embedding.vector, filter: plan.filter, topK: count, maxPerDocument: count }
    const { candidates } = await this.#ask('search', (freshness) => index.search(query, freshness))
    return candidates?.length
      ? { vector: query.vector, cosines: candidates.map(({ score }) => score) }
      : undefined
  }

  async inFull(): Promise<Found | Obstacle> {
    const { plan, exchange } = this.#run
    if (plan.mode === 'keyword') return this.byKeyword()
    if (!this.#hasRoom()) return { reason: 'overloaded' }
    const { models, settings } = exchange.edge
    const usual = settings.model
    // On a cold start, the model and the shard load side by side.
    if (usual !== undefined && models.isEmpty) models.start(usual, () => exchange.loadModel(usual), this.#run)
    const { model } = await this.#open()
    if (model === null) return this.byKeyword()
    const embedding = await this.#embed(model.fingerprint)
    if (isObstacle(embedding)) return embedding
    if (embedding.truncated) {
      const detail = `Only the query's first ${embedding.tokens} tokens were embedded.`
      this.#run.degrade({ stage: 'embed', reason: 'truncated', detail })
    }
    return this.#search(embedding.vector)
  }

  async byKeyword(): Promise<Found | Obstacle> {
    if (!this.#hasRoom()) return { reason: 'overloaded' }
    await this.#open()
    return (await this.#inTurn(0, async () => true)) ? this.#search(undefined) : { reason: 'overloaded' }
  }

  /** For a caller that has its own bound on how often it does this. */
  async byKeywordOutOfTurn(): Promise<Found> {
    return this.#search(undefined)
  }

  /** Asked before anything else, so that a refusal costs next to nothing. */
  #hasRoom(): boolean {
    return this.#run.exchange.edge.baton.admits(this.#ticket(0))
  }

  #ticket(embedCost: number): Ticket {
    const { plan, deadline, exchange } = this.#run
    const { costs, settings } = exchange.edge
    const cost = embedCost + costs.searchCost
    const share = plan.priority === 'low' ? settings.admission.lowPriorityShare : 1
    // In a queue, the next holder's turn can come between this one and its search.
    const waitMsMax = (deadline.slackMs - costs.estimateMs(cost) - costs.typicalTurnMs) * share
    return { client: plan.client, priority: plan.priority, cost, waitMsMax, patient: !plan.budget.explicit }
  }

  async #inTurn<T>(embedCost: number, work: () => Promise<T>): Promise<T | undefined> {
    const run = this.#run
    const sinceMs = run.deadline.elapsedMs
    const turn = await run.exchange.edge.baton.run(this.#ticket(embedCost), run.signal, work)
    if (turn === null) return undefined
    run.deadline.charge(sinceMs, turn.waitedMs + turn.workedMs)
    run.note('queue', run.measured(turn.waitedMs))
    if (embedCost > 0) run.note('embed', run.measured(turn.workedMs))
    return turn.value
  }

  async #embed(fingerprint: string): Promise<Embedding | Obstacle> {
    const run = this.#run
    const { caches, costs, models, instruments } = run.exchange.edge
    const key = run.key(fingerprint, this.query)
    const known = caches.vectors.get(key)
    if (known !== undefined) {
      run.progress.reused = 'vector'
      return (await this.#inTurn(0, async () => known)) ?? { reason: 'overloaded' }
    }
    const model = models.loaded(fingerprint) ?? (await this.#awaitModel(fingerprint))
    if (isObstacle(model)) return model
    const tokenized = model.tokenize(this.query, 'query')
    const cost = costs.embedCost(tokenized.ids.length)
    if (run.plan.budget.explicit && costs.estimateMs(cost) > run.deadline.remainingMs)
      return { reason: 'deadline' }
    const embedding = await this.#inTurn(cost, () => model.embed(tokenized))
    if (embedding === undefined) return { reason: 'overloaded' }
    models.account(model)
    instruments.tokens.add({ kind: 'embedded' }, embedding.tokens)
    caches.vectors.set(key, embedding)
    return embedding
  }

  async #awaitModel(fingerprint: string): Promise<EdgeModel | Obstacle> {
    const run = this.#run
    const { exchange, deadline } = run
    const { models, settings, log } = exchange.edge
    const waitMs = run.plan.budget.explicit ? deadline.slackMs / 2 : settings.budgets.coldWaitMs
    run.progress.cold = true
    try {
      const load = (): Promise<EdgeModel> => exchange.loadModel(fingerprint)
      const model = await run.timed('model', () => models.obtain(fingerprint, load, waitMs, run))
      return model === LATE ? { reason: 'cold' } : model
    } catch (error) {
      if (!(error instanceof NearsideError) || error.code === 'cancelled') throw error
      log.error({ err: error, fingerprint }, 'the model cannot be loaded')
      return { reason: 'model_missing', detail: error.message }
    } finally {
      deadline.excuseWait()
    }
  }

  #freshness(): Freshness {
    const { plan, deadline, exchange } = this.#run
    const { writeToken, maxStalenessMs } = plan.request
    const { clock, settings } = exchange.edge
    const slackMs = Math.max(0, deadline.slackMs)
    if (plan.budget.explicit) return { writeToken, maxStalenessMs, waitMs: slackMs, coldWaitMs: slackMs }
    const { writeWaitMs, coldWaitMs } = settings.budgets
    const forWriteMs = writeToken === undefined ? 0 : exchange.arrivedAtMs + writeWaitMs - clock.now()
    return { writeToken, maxStalenessMs, waitMs: Math.max(plan.budget.ms, forWriteMs), coldWaitMs }
  }

  /** Calls the retriever under the deadline. */
  async #ask<T>(stage: string, call: (freshness: Freshness) => Promise<T>): Promise<T> {
    const run = this.#run
    const { clock } = run.exchange.edge
    const freshness = this.#freshness()
    const limitMs = run.plan.budget.explicit
      ? Math.max(SEARCH_WAIT_MS_MIN, run.deadline.remainingMs)
      : freshness.waitMs + freshness.coldWaitMs + REFUSAL_GRACE_MS
    const pending = call(freshness)
    // A shard that has begun to load for this request goes on loading for the next.
    run.waitUntil(pending.catch(() => {}))
    const reply = await run.timed(stage, () => within(clock, limitMs, pending, run.signal))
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
    const { plan, deadline, exchange } = this.#run
    const sinceMs = deadline.elapsedMs
    this.#index = await this.#ask('open', (freshness) => exchange.retriever().open(plan.tenant, freshness))
    // Opening a warm index takes no time to speak of, so this was a cold start or a write on its way.
    if (deadline.elapsedMs - sinceMs >= plan.budget.ms / 2) deadline.excuseWait()
    return this.#index
  }

  async #search(vector: Float32Array | undefined): Promise<Found> {
    const run = this.#run
    const { plan, progress } = run
    const { caches, instruments } = run.exchange.edge
    const index = await this.#open()
    const { prefix, maxPerDocument, writeToken } = plan.request
    const mode = vector === undefined ? 'keyword' : plan.mode
    const options = { filter: plan.filter, topK: plan.depth, prefix, maxPerDocument, explain: plan.withRanks }
    const resultKey = run.key(index.model?.fingerprint, mode, options, this.query)
    const known = caches.results.get(resultKey)
    const text = mode === 'vector' ? undefined : this.query
    const query: RetrievalQuery = { ...options, vector, text, knownRevision: known?.revision }
    const retrieval = await this.#ask('search', (freshness) => index.search(query, freshness))

    const { revision, stalenessMs } = retrieval
    progress.stalenessMs = stalenessMs
    progress.cold ||= retrieval.cold
    if (retrieval.cold || writeToken !== undefined) run.deadline.excuseWait()
    if (retrieval.stale) run.degrade({ stage: 'replica', reason: 'stale' })
    if (retrieval.leftOut) {
      const detail = `Passages left out, as their documents kept changing: ${retrieval.leftOut}.`
      run.degrade({ stage: 'search', reason: 'changed', detail })
    }
    if (stalenessMs !== null) instruments.staleness.observe({}, stalenessMs / 1000)
    const { candidates, ranks } = retrieval.candidates === null ? (known ?? {}) : retrieval
    if (retrieval.candidates === null) progress.reused = 'result'
    else caches.results.set(resultKey, { revision, candidates: retrieval.candidates, ranks })
    const scope = run.key(revision, index.model?.fingerprint, mode, options)
    return {
      candidates: candidates ?? [],
      ranks,
      vector,
      index,
      scope,
      key: scope && JSON.stringify([scope, this.query]),
    }
  }
}
