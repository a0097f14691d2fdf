import { Argument, Command, Option } from 'commander'
import { tierLogger } from '../../node/server/logger.ts'
import { Resources } from '../../node/server/resources.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { chooseRegion, configOption, readFleetConfig } from '../../ops/fleet/config.ts'
import { readSecrets } from '../../ops/fleet/secrets.ts'
import type { ServedTier, Serving } from '../../ops/fleet/serving.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { AUDIENCE_MISSING } from '../../shared/http/authenticator.ts'
import type { CommonOptions } from '../common-options.ts'
import { portNumber } from '../flag-values.ts'
import { stopSignal } from '../stop-signal.ts'

interface ServeFlags extends CommonOptions {
  config: string
  region?: string
  host?: string
  port?: number
}

// Each is loaded only by the process that runs it.
const TIERS = {
  edge: () => import('../../ops/fleet/serve-edge.ts'),
  aggregator: () => import('../../ops/fleet/serve-aggregator.ts'),
  ingest: () => import('../../ops/fleet/serve-ingest.ts'),
} satisfies Record<string, () => Promise<{ serve(serving: Serving, region: string): Promise<ServedTier> }>>

async function run(tier: keyof typeof TIERS, flags: ServeFlags): Promise<void> {
  const config = readFleetConfig(flags.config)
  const data = new DataFolder(flags.data)
  const region = tier === 'ingest' ? undefined : chooseRegion(config, flags.region)
  const table = tier === 'ingest' ? config.ingest : config.regions[region ?? ''][tier]
  const log = tierLogger(config.logLevel, { tier, region })
  const { jwksUrl, jwksFile, audience } = config.auth
  if ((jwksUrl ?? jwksFile) !== undefined && audience === undefined) log.error({}, AUDIENCE_MISSING)
  const secrets = readSecrets(data, region === undefined ? tier : `${tier}-${region}`)
  const address = { host: flags.host ?? table.host, port: flags.port ?? table.port }
  const { serve } = await TIERS[tier]()

  await Resources.acquire(async (resources) => {
    // Until the tier is up a signal simply ends this process, and its children end with it.
    const { failure, ...about } = await serve(
      { config, data, secrets, address, log, resources },
      region ?? '',
    )
    const { stopped } = stopSignal()
    log.info(about, 'ready')
    if (flags.json) console.log(JSON.stringify({ tier, region, ...about }))
    const reason = await Promise.race([stopped.then(() => null), failure ?? new Promise<never>(() => {})])
    if (reason !== null) throw new NearsideError('unavailable', reason)
    log.info({}, 'draining')
    await resources.release()
  })
}

export function command(): Command {
  return new Command('serve')
    .description("run one tier from a fleet's configuration, until SIGTERM")
    .addArgument(new Argument('<tier>').choices(Object.keys(TIERS)))
    .addOption(configOption())
    .addOption(new Option('--region <name>', 'of an edge or an aggregator').env('NEARSIDE_REGION'))
    .option('--host <address>', "to listen on, instead of the configuration's")
    .option('--port <number>', 'likewise; 0 takes a free one', portNumber)
    .action(run)
}
