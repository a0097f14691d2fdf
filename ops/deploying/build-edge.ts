import { readFileSync } from 'node:fs'
import { prepareModel } from '../../node/models/prepare.ts'
import { packagePath } from '../../node/system/package-path.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { type FleetConfig, modelIn } from '../fleet/config.ts'
import { prepareConfigured } from '../fleet/serving.ts'
import { liveBundle } from '../workerd/edge-worker.ts'
import { asVariable, type CloudflareVariables, cloudflareVariables } from './cloudflare-variables.ts'
import { installModels } from './model-assets.ts'
import { OutputFolder, SECRETS_FILE, WRANGLER_CONFIG } from './output-folder.ts'
import { reachabilityWarning } from './reachability.ts'
import { parseWranglerConfig, wranglerConfig } from './wrangler-config.ts'

/** Cloudflare adds to these, so another value earns only a warning. */
const PLACEMENTS = {
  locationHint: ['wnam', 'enam', 'sam', 'weur', 'eeur', 'apac', 'apac-ne', 'apac-se', 'oc', 'afr', 'me'],
  jurisdiction: ['eu', 'us', 'fedramp', 'fedramp-high'],
}

export interface EdgeSummary {
  out: string
  regions: readonly string[]
  /** Serves every client whom no other region claims. */
  homeRegion: string
  models: string[]
  /** The names of those in `secrets.json`. */
  secrets: string[]
  warnings: string[]
}

function warningsAbout({ edge, replica }: CloudflareVariables): string[] {
  const upstreams = [edge, ...Object.values(edge.regions ?? {})]
  const links = Object.values(replica.regions)
  const urls = [
    ...links.flatMap(({ servers }) => servers),
    ...(edge.auth?.jwksUrl ? [edge.auth.jwksUrl] : []),
    ...upstreams.flatMap(({ aggregators = [], overflow = [], llms = [] }) => [
      ...aggregators,
      ...overflow,
      ...llms.map(({ url }) => url),
    ]),
  ]
  const unknownPlaces = (['locationHint', 'jurisdiction'] as const).flatMap((key) =>
    links.flatMap(({ [key]: value }) =>
      value === undefined || PLACEMENTS[key].includes(value)
        ? []
        : `The ${key} "${value}" is none of ${PLACEMENTS[key].join(', ')}; Cloudflare may refuse every request.`,
    ),
  )
  return [...new Set([...urls.flatMap((url) => reachabilityWarning(url) ?? []), ...unknownPlaces])]
}

/** The package's own `wrangler.toml` is the one place that lists the Durable Objects and their migrations. */
function objectTables(): Record<string, unknown> {
  const path = packagePath(WRANGLER_CONFIG)
  const { durable_objects, migrations } = parseWranglerConfig(readFileSync(path, 'utf8'), path)
  return { durable_objects, migrations }
}

/** Writes all that `wrangler deploy` needs for the live edge: script, models, variables and secrets. */
export async function buildEdge(
  config: FleetConfig,
  regions: readonly string[],
  data: DataFolder,
  out: string,
): Promise<EdgeSummary> {
  const output = new OutputFolder(out, 'live edge')
  const variables = cloudflareVariables(config, regions, data)
  const vars = { NEARSIDE_REPLICA: asVariable('NEARSIDE_REPLICA', variables.replica) }
  const configText = wranglerConfig(output, { ...objectTables(), vars })

  const embedder = await prepareConfigured(config, config.models.embedder)
  const models = [embedder]
  for (const name of config.models.otherEmbedders) {
    models.push(await prepareModel(modelIn(config, name), { runtime: embedder.runtime }))
  }
  // A secret, because it holds the LLMs' keys.
  const edge = asVariable('NEARSIDE_EDGE', { ...variables.edge, model: embedder.identity.fingerprint })
  const secrets = { NEARSIDE_EDGE: edge, ...variables.secrets }

  await output.create()
  const removeOtherModels = await installModels(output, models)
  await output.installWorker(liveBundle(embedder.runtime).folder)
  await removeOtherModels()
  await output.replace(SECRETS_FILE, `${JSON.stringify(secrets, null, 2)}\n`, 0o600)
  await output.replace(WRANGLER_CONFIG, configText)
  return {
    out: output.root,
    regions,
    homeRegion: variables.edge.region,
    models: models.map(({ identity }) => identity.name),
    secrets: Object.keys(secrets),
    warnings: warningsAbout(variables),
  }
}
