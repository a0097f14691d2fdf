import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import {
  type EdgeSettings,
  type EdgeSettingsInput,
  edgeSettingsSchema,
  tierSecretVariable,
} from '../../shared/settings/edge.ts'
import { tierSecretSchema } from '../../shared/wire/aggregator.ts'
import { overlay } from '../../shared/wire/json-object.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { ModelAssets } from './models/edge-model.ts'

/** The bindings that the stateless edge reads. */
export interface EdgeEnv {
  ASSETS: ModelAssets
  /** `EdgeSettings`, as an object or as JSON. */
  NEARSIDE_EDGE?: unknown
  NEARSIDE_TIER_SECRET?: string
  [regional: `NEARSIDE_TIER_SECRET_${string}`]: string | undefined
  /** The key of every LLM that has none of its own. */
  NEARSIDE_LLM_API_KEY?: string
  NEARSIDE_METRICS_TOKEN?: string
  /** Cloudflare's rate limiter. With it, a public edge also counts an address across isolates. */
  NEARSIDE_RATE_LIMITER?: RateLimit
}

/** Changes whenever the edge must be built anew, which Cloudflare may ask without a new isolate. */
export function configurationOf(env: EdgeEnv): string {
  const { NEARSIDE_EDGE, NEARSIDE_TIER_SECRET, NEARSIDE_LLM_API_KEY } = env
  return JSON.stringify([NEARSIDE_EDGE, NEARSIDE_TIER_SECRET, NEARSIDE_LLM_API_KEY])
}

export function tierSecretOf(env: EdgeEnv, region: string): string | undefined {
  return env[tierSecretVariable(region)] ?? env.NEARSIDE_TIER_SECRET
}

function reading<T>(variable: string, read: () => T): T {
  try {
    return read()
  } catch (cause) {
    // The JSON parser quotes its input, which may hold a key.
    const reason = cause instanceof SyntaxError ? 'it is not JSON.' : messageOf(cause)
    throw new NearsideError('invalid_config', `The Worker variable ${variable} is wrong: ${reason}`)
  }
}

export function readSettings(env: EdgeEnv, built?: EdgeSettingsInput): EdgeSettings {
  const given = env.NEARSIDE_EDGE
  const settings = reading('NEARSIDE_EDGE', () =>
    parseWith(edgeSettingsSchema, overlay(built, typeof given === 'string' ? JSON.parse(given) : given)),
  )
  for (const [region, { aggregators }] of Object.entries({
    ...settings.regions,
    [settings.region]: settings,
  })) {
    if (aggregators.length === 0) continue
    const variable = tierSecretVariable(region) in env ? tierSecretVariable(region) : 'NEARSIDE_TIER_SECRET'
    reading(variable, () => parseWith(tierSecretSchema, tierSecretOf(env, region)))
  }
  return settings
}
