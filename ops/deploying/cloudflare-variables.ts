/** From a fleet's configuration to the variables and secrets of one Worker that serves several of its regions. */
import { isDeepStrictEqual } from 'node:util'
import { NearsideError } from '../../shared/base/errors.ts'
import { type EdgeSettingsInput, tierSecretVariable } from '../../shared/settings/edge.ts'
import { natsPasswordVariable, replicaSettingsSchema } from '../../shared/settings/replica.ts'
import { utf8Length } from '../../shared/wire/names.ts'
import type { DataFolder } from '../data/data-folder.ts'
import type { FleetConfig } from '../fleet/config.ts'
import { readSecrets } from '../fleet/secrets.ts'
import { edgeConfigurationOf } from '../fleet/tier-settings.ts'
import type { EdgeConfiguration, ReplicaSettingsInput } from '../workerd/edge-worker.ts'

/** Cloudflare's limit for one variable or secret. */
const VARIABLE_BYTES_MAX = 5 * 1024
const MEMORY_BYTES_MAX = replicaSettingsSchema.shape.memoryBytesMax.parse(undefined)

export interface CloudflareVariables {
  edge: EdgeSettingsInput
  replica: ReplicaSettingsInput
  /** By variable. */
  secrets: Record<string, string>
}

function refuse({ path }: FleetConfig, problem: string): never {
  const alternative = 'Or build a Worker for each region, with --regions.'
  throw new NearsideError('invalid_config', `${path}: ${problem} ${alternative}`)
}

/** The region of every client whom no other region claims. */
function homeRegion(config: FleetConfig, regions: readonly string[]): string {
  if (regions.length === 1) return regions[0]
  for (const list of ['countries', 'continents'] as const) {
    const claims = regions.flatMap((region) => [...new Set<string>(config.regions[region][list])])
    const twice = claims.find((code, at) => claims.indexOf(code) !== at)
    if (twice !== undefined) refuse(config, `two regions have "${twice}" in their "${list}"; keep it in one.`)
  }
  const unclaiming = regions.filter((region) => {
    const { countries, continents } = config.regions[region]
    return countries.length + continents.length === 0
  })
  if (unclaiming.length === 1) return unclaiming[0]
  const example = 'such as continents = ["AS", "OC"] or countries = ["JP"]'
  return refuse(
    config,
    `say whom each of ${regions.join(', ')} serves, ${example}, except for exactly one, which serves everyone else.`,
  )
}

/** One region's key must not be sent to another region's LLM, so each LLM carries its own. */
function upstreamsOf({ edge: { aggregators, overflow, llms = [] }, llmApiKey }: EdgeConfiguration) {
  return { aggregators, overflow, llms: llms.map((llm) => ({ ...llm, key: llm.key ?? llmApiKey })) }
}

/** What a Worker has only one of. The rest of `[edge]` says how to run workerd, which Cloudflare does. */
function commonSettings({ edge, replica }: EdgeConfiguration) {
  const { region: _region, aggregators: _aggregators, overflow: _overflow, llms: _llms, ...common } = edge
  const memoryBytesMax = Math.min(replica.memoryBytesMax ?? MEMORY_BYTES_MAX, MEMORY_BYTES_MAX)
  // A Worker is on no private network.
  return { edge: { ...common, openMetrics: false }, replica: { ...replica, memoryBytesMax, regions: {} } }
}

export function cloudflareVariables(
  config: FleetConfig,
  regions: readonly string[],
  data: DataFolder,
): CloudflareVariables {
  const home = homeRegion(config, regions)
  const own = edgeConfigurationOf(config, home, readSecrets(data, `edge-${home}`))
  const common = commonSettings(own)
  const routed: EdgeSettingsInput['regions'] = {}
  const links: ReplicaSettingsInput['regions'] = {}
  const secrets: Record<string, string> = own.metricsToken ? { NEARSIDE_METRICS_TOKEN: own.metricsToken } : {}
  for (const region of regions) {
    const configuration = edgeConfigurationOf(config, region, readSecrets(data, `edge-${region}`))
    if (!isDeepStrictEqual(commonSettings(configuration), common)) {
      refuse(config, `the edges of ${home} and ${region} have different settings; move them to [edge].`)
    }
    const { countries, continents, locationHint, jurisdiction } = config.regions[region]
    if (region !== home) routed[region] = { ...upstreamsOf(configuration), countries, continents }
    links[region] = { ...configuration.replica.regions[region], locationHint, jurisdiction }
    secrets[natsPasswordVariable(region)] = configuration.natsPassword
    if (configuration.tierSecret) secrets[tierSecretVariable(region)] = configuration.tierSecret
  }
  const edge = { ...common.edge, ...upstreamsOf(own), region: home, regions: routed }
  return { edge, replica: { ...common.replica, regions: links }, secrets }
}

export function asVariable(name: string, value: unknown): string {
  const json = JSON.stringify(value)
  if (utf8Length(json) <= VARIABLE_BYTES_MAX) return json
  const remedy = 'Use "auth.jwksUrl" instead of a key file, or build a Worker for each region.'
  throw new NearsideError(
    'limit_exceeded',
    `${name} would be ${utf8Length(json)} bytes, and Cloudflare takes ${VARIABLE_BYTES_MAX}. ${remedy}`,
  )
}
