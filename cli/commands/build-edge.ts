import { Command } from 'commander'
import { shellWord } from '../../node/system/shell-word.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { buildEdge } from '../../ops/deploying/build-edge.ts'
import { SECRETS_FILE } from '../../ops/deploying/output-folder.ts'
import { chooseRegion, configOption, readFleetConfig } from '../../ops/fleet/config.ts'
import { type CommonOptions, commaList } from '../common-options.ts'

interface BuildEdgeFlags extends CommonOptions {
  out: string
  config: string
  regions?: string[]
}

async function run({ out, json, ...flags }: BuildEdgeFlags): Promise<void> {
  const config = readFleetConfig(flags.config)
  const named = flags.regions?.length ? [...new Set(flags.regions)] : Object.keys(config.regions)
  const regions = named.map((region) => chooseRegion(config, region))
  const edge = await buildEdge(config, regions, new DataFolder(flags.data), out)
  for (const warning of edge.warnings) console.error(warning)
  if (json) return console.log(JSON.stringify(edge))
  const others = regions.filter((region) => region !== edge.homeRegion)
  const served =
    others.length === 0 ? edge.homeRegion : `${others.join(', ')} and, for everyone else, ${edge.homeRegion}`
  console.log(`Built ${out}: the live edge of ${served}. Keep its ${SECRETS_FILE} private.`)
  console.log(`Deploy it: cd ${shellWord(out)} && npx wrangler deploy --secrets-file ${SECRETS_FILE}`)
}

export function command(): Command {
  return new Command('build-edge')
    .description("write a fleet's live edge as a Worker for Cloudflare, with its models and secrets")
    .requiredOption('--out <dir>', 'a folder that is new, empty or from an earlier build')
    .addOption(configOption())
    .option('--regions <names>', 'those that the Worker serves (default: all)', commaList)
    .action(run)
}
