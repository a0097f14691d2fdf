import { Answerer } from '../../shared/answer/answerer.ts'
import { randomHex } from '../../shared/base/bytes.ts'
import type { Logger } from '../../shared/base/logger.ts'
import { TokenBucket } from '../../shared/base/resilience/token-bucket.ts'
import type { EdgeSettings } from '../../shared/settings/edge.ts'
import type { AnswerResponse } from '../../shared/wire/answer.ts'
import type { SearchResponse } from '../../shared/wire/search.ts'
import { AdmissionQueue } from '../admission/admission-queue.ts'
import { Auth } from '../admission/auth.ts'
import { Backoff } from '../admission/backoff.ts'
import { CostModel } from '../admission/cost-model.ts'
import { TenantGate } from '../admission/tenant-gate.ts'
import type { Clock } from '../runtime/clock.ts'
import { consoleLogger } from '../runtime/console-logger.ts'
import type { EdgeEnv } from '../runtime/environment.ts'
import { Instruments } from '../runtime/instruments.ts'
import { isolateBudget } from '../runtime/isolate-budget.ts'
import type { ModelHolder } from '../runtime/models/model-holder.ts'
import { settingsIn } from '../runtime/regions.ts'
import { SingleFlight } from '../runtime/single-flight.ts'
import { Caches } from './caching/caches.ts'
import type { AnswerUpdate } from './generation.ts'
import type { Progress } from './progress.ts'
import { QueryLog } from './query-log.ts'
import { Upstreams } from './upstream/upstreams.ts'

/** Lets a page that fires a few dozen searches at once get keyword results rather than refusals. */
const KEYWORD_BURST = 32
const LOGGED_REFUSALS_PER_SECOND = 10

export interface Region {
  name: string
  settings: EdgeSettings
  aggregators: Upstreams
  overflow: Upstreams
  /** Answers when no aggregator does. */
  answerer: Answerer
}

/** All that an isolate keeps between requests. None of it holds a request's I/O. */
export class Edge {
  readonly settings: EdgeSettings
  readonly clock: Clock
  readonly models: ModelHolder
  readonly log: Logger
  readonly queryLog: QueryLog | undefined
  readonly instanceId = randomHex(3)
  readonly instruments = new Instruments()
  readonly auth: Auth
  readonly gate: TenantGate
  readonly costs: CostModel
  readonly queue: AdmissionQueue
  readonly backoff: Backoff
  /** Keyword results cost processor time too, and without a bound they would crowd out whole ones. */
  readonly keywordAllowance: TokenBucket | undefined
  /** A log line is a fifth of what a refusal costs, and a flood must not become a flood of logs. */
  readonly refusalLogAllowance: TokenBucket
  readonly caches: Caches
  readonly searches: SingleFlight<Progress, Omit<SearchResponse, 'metrics'>>
  readonly answers: SingleFlight<Progress, Omit<AnswerResponse, 'metrics'>, AnswerUpdate>
  readonly regions: Readonly<Record<string, Region>>

  constructor(settings: EdgeSettings, env: EdgeEnv, clock: Clock, models: ModelHolder) {
    this.settings = settings
    this.clock = clock
    this.models = models
    this.log = consoleLogger(settings.logLevel)
    this.queryLog = settings.queryLog ? new QueryLog() : undefined
    this.auth = new Auth(clock, settings)
    this.gate = new TenantGate(clock, settings)
    this.costs = new CostModel(settings.costs)
    this.queue = new AdmissionQueue(clock, this.costs, settings.admission.queueMax)
    this.backoff = new Backoff(clock, this.queue, this.costs)
    const keywordsPerSecond = (1000 * settings.admission.keywordShare) / settings.costs.searchMs
    this.keywordAllowance =
      keywordsPerSecond > 0 ? new TokenBucket(clock.now, keywordsPerSecond, KEYWORD_BURST) : undefined
    this.refusalLogAllowance = new TokenBucket(
      clock.now,
      LOGGED_REFUSALS_PER_SECOND,
      LOGGED_REFUSALS_PER_SECOND,
    )
    this.caches = new Caches(clock, settings.caches, this.instruments.cacheLookups)
    this.searches = new SingleFlight(clock)
    this.answers = new SingleFlight(clock)
    const names = [settings.region, ...Object.keys(settings.regions)]
    this.regions = Object.fromEntries(names.map((name) => [name, this.#region(name, env)]))
    isolateBudget.reserve('caches', this.caches.bytesMax)
    this.#watch()
  }

  #region(name: string, env: EdgeEnv): Region {
    const { clock, log } = this
    const settings = settingsIn(this.settings, name)
    const common = { clock, log, settings, calls: this.instruments.upstreamCalls }
    const llms = settings.llms.map((llm) => ({
      ...llm,
      key: llm.key ?? (env.NEARSIDE_LLM_API_KEY || undefined),
    }))
    // A metric's name can be registered only once.
    const metrics = name === this.settings.region ? this.instruments.registry : undefined
    return {
      name,
      settings,
      aggregators: new Upstreams({ ...common, kind: 'aggregator', urls: settings.aggregators }),
      overflow: new Upstreams({ ...common, kind: 'overflow', urls: settings.overflow }),
      answerer: new Answerer({ settings: settings.answer, llms, log, metrics, now: clock.now }),
    }
  }

  #watch(): void {
    const { instruments } = this
    const upstreams = Object.values(this.regions).flatMap((region) => [region.aggregators, region.overflow])
    instruments.gauge('queue_length', 'Requests in the admission queue.', () => this.queue.queueLength)
    instruments.gauge('backlog_seconds', 'The estimated wait in it.', () => this.queue.backlogMs / 1000)
    instruments.gauge('pace', 'Measured processor time over the configured costs.', () => this.costs.pace)
    instruments.gauge('in_flight', 'Requests being served, open streams included.', () => this.gate.inFlight)
    instruments.gauge('cache_bytes', 'Held by all caches.', () => this.caches.bytes)
    instruments.gauge(
      'memory_bytes',
      'Accounted to models, caches and shards.',
      () => isolateBudget.usedBytes,
    )
    instruments.gauge('open_circuits', 'Aggregators and overflow edges that are being avoided.', () =>
      upstreams.reduce((open, some) => open + some.openCircuits, 0),
    )
  }
}
