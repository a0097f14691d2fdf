/** The Worker variable `NEARSIDE_EDGE`. Secrets have variables of their own; `docs/latency.md` explains the knobs. */
import { z } from 'zod'
import { positiveInt, positiveNumber } from '../base/positive.ts'
import { breakerSettingsSchema } from '../base/resilience/circuit-breaker.ts'
import { retrySettingsSchema } from '../base/resilience/retry-budget.ts'
import { authSettingsSchema } from '../http/authenticator.ts'
import { limitsSchema } from '../wire/limits.ts'
import { regionSchema, tenantSchema } from '../wire/names.ts'
import { BUDGET_MS_MAX } from '../wire/search.ts'
import { answerSettingsSchema } from './answer.ts'
import { llmSettingsSchema } from './llm.ts'

const MIB = 1024 * 1024
const share = (fallback: number) => z.number().min(0).max(1).default(fallback)
const budget = (fallback: number) => z.number().positive().max(BUDGET_MS_MAX).default(fallback)
const bytes = (fallback: number) => z.int().nonnegative().default(fallback)
const httpUrl = z.url({ protocol: /^https?$/ })
const urls = z.array(httpUrl).default([])

/** Where a region's passages and queries may be sent. Each list is in order of preference. */
const upstreamsSchema = z.strictObject({
  aggregators: urls,
  overflow: urls.describe('Other edges of the region, which retrieve for this one when it is full.'),
  llms: z.array(llmSettingsSchema).default([]).describe('Called directly when no aggregator answers.'),
})

const routedRegionSchema = upstreamsSchema.extend({
  countries: z.array(z.string().regex(/^[A-Z][A-Z0-9]$/, 'must be a country code, such as "JP"')).default([]),
  continents: z.array(z.enum(['AF', 'AN', 'AS', 'EU', 'NA', 'OC', 'SA'])).default([]),
})

const publicSchema = z.strictObject({
  tenant: tenantSchema,
  searchesPerMinute: positiveNumber(300).describe('Per address. Search-as-you-type sends one for each key.'),
  answersPerMinute: positiveNumber(20).describe('Per address.'),
  addressHeader: z.string().optional().describe("Where a proxy of yours puts the client's address."),
})

const budgetsSchema = z.strictObject({
  searchMs: budget(200),
  answerMs: z
    .number()
    .positive()
    .max(BUDGET_MS_MAX)
    .optional()
    .describe(
      "Bounds an answer's first token, and a search with a rerank. Without it, the LLM is waited for.",
    ),
  coldWaitMs: budget(60_000).describe('How long a request without `budgetMs` waits for a cold start.'),
  writeWaitMs: budget(10_000).describe('How long a request without `budgetMs` waits for its `writeToken`.'),
  upstreamSlowMs: positiveNumber(250).describe(
    'An upstream that overruns a shorter wait than this is not blamed.',
  ),
})

const admissionSchema = z.strictObject({
  queueMax: positiveInt(1024).describe('Requests waiting for the processor.'),
  inFlightMax: positiveInt(4096).describe('Requests of all tenants, open streams included.'),
  headroomShare: share(0.25).describe('The part of a budget that queueing may not use.'),
  lowPriorityShare: share(0.5).describe('How much of the usual wait low priority is allowed.'),
  keywordShare: share(0.05).describe('Processor time for keyword-only results while the model is busy.'),
})

const tenantLimitsSchema = z.strictObject({
  requestsPerSecond: z.number().positive().optional(),
  burst: z.int().positive().optional().describe("By default, one second's worth."),
  inFlightMax: z.int().positive().optional().describe("By default, three quarters of the edge's."),
})

const cachesSchema = z.strictObject({
  vectorBytesMax: bytes(MIB).describe('0 turns a cache off.'),
  resultBytesMax: bytes(3 * MIB),
  answerBytesMax: bytes(2 * MIB),
  ttlMs: positiveInt(300_000),
  semantic: z.boolean().default(false).describe('Whether a reworded question may reuse an answer.'),
  semanticSimilarityMin: z.number().min(0.5).max(1).default(0.92),
})

/** Processor time. Where the clock runs during computation these are only starting values. */
const costsSchema = z.strictObject({
  embedBaseMs: positiveNumber(2),
  embedTokenMs: positiveNumber(0.6),
  searchMs: positiveNumber(3),
})

const corsSchema = z.strictObject({
  origins: z
    .array(
      z.string().regex(/^(\*|[a-z][a-z0-9+.-]*:\/\/[^/\s]+)$/, 'must be "*" or an origin, without a path'),
    )
    .default(['*']),
  maxAgeSeconds: positiveInt(7200),
})

/** These addresses are shown to anyone, and are the only ones that the page may call. */
const playgroundSchema = z.strictObject({
  edges: z.record(regionSchema, httpUrl).default({}).describe('The regions that the page lets one pick.'),
  ingest: httpUrl.optional().describe("Lets the page edit documents. Ingest must allow the page's origin."),
  tokenHelp: z
    .string()
    .max(2000)
    .optional()
    .describe('The command that the page suggests for getting a token.'),
})

export const edgeSettingsSchema = upstreamsSchema
  .extend({
    region: regionSchema.describe('The region of every request that `regions` does not claim.'),
    regions: z
      .record(regionSchema, routedRegionSchema)
      .default({})
      .describe('Further regions of one Cloudflare Worker, chosen by country and then by continent.'),
    auth: authSettingsSchema.optional(),
    public: publicSchema.optional().describe('Opens search and answer, for one tenant, without a token.'),
    nodeId: z
      .string()
      .min(1)
      .optional()
      .describe('By default, the data centre or region and a random suffix.'),
    model: z
      .string()
      .optional()
      .describe('The fingerprint of the model to warm and to serve embeddings with.'),
    answer: answerSettingsSchema.prefault({}),
    limits: limitsSchema.prefault({}),
    budgets: budgetsSchema.prefault({}),
    admission: admissionSchema.prefault({}),
    tenantLimits: tenantLimitsSchema.prefault({}),
    tenants: z.record(tenantSchema, tenantLimitsSchema).default({}).describe('Exceptions to `tenantLimits`.'),
    caches: cachesSchema.prefault({}),
    costs: costsSchema.prefault({}),
    breaker: breakerSettingsSchema.prefault({}),
    retries: retrySettingsSchema.prefault({}),
    cors: corsSchema.prefault({}),
    playground: z.union([playgroundSchema, z.literal(false)]).prefault({}),
    openMetrics: z
      .boolean()
      .default(false)
      .describe('Serves /metrics without a token, on a private network.'),
    queryLog: z.boolean().default(false).describe('Logs queries and feedback, for `nearside insights`.'),
    logLevel: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info'),
  })
  .refine((edge) => edge.auth !== undefined || edge.public !== undefined, 'needs "auth" or "public"')
  .refine((edge) => !Object.hasOwn(edge.regions, edge.region), '"regions" must not repeat "region"')

/** Takes the place of `NEARSIDE_TIER_SECRET` for one region of a Worker that serves several. */
export function tierSecretVariable(region: string): `NEARSIDE_TIER_SECRET_${string}` {
  return `NEARSIDE_TIER_SECRET_${region.toUpperCase().replaceAll('-', '_')}`
}

export type EdgeSettings = z.output<typeof edgeSettingsSchema>
export type EdgeSettingsInput = z.input<typeof edgeSettingsSchema>
