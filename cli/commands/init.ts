import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { dirname, relative } from 'node:path'
import { Command } from 'commander'
import { parse } from 'smol-toml'
import { z } from 'zod'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { configFrom, configOption, type FleetConfig, readFleetConfig } from '../../ops/fleet/config.ts'
import { configTemplate } from '../../ops/fleet/config-template.ts'
import { writeMachineFiles } from '../../ops/fleet/machine-files.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { regionSchema } from '../../shared/wire/names.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { type CommonOptions, commaList } from '../common-options.ts'

interface InitFlags extends CommonOptions {
  config: string
  regions?: string[]
  nats?: string[]
}

function writeConfig({ config: path, regions = ['eu', 'apac'], nats = ['127.0.0.1'] }: InitFlags): void {
  parseWith(z.object({ '--regions': z.array(regionSchema).min(1, 'must name a region') }), {
    '--regions': regions,
  })
  const text = configTemplate({ regions: [...new Set(regions)], natsHosts: nats })
  configFrom('--nats', parse(text))
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, text, { flag: 'wx' })
}

function nextSteps(data: DataFolder, config: FleetConfig): string[] {
  const natsFile = (at: number): string => relative('.', data.path('fleet', `nats-${at + 1}.conf`))
  const flags = [
    config.path === 'nearside.toml' ? '' : ` --config ${config.path}`,
    relative('.', data.root) === '.nearside' ? '' : ` --data ${data.root}`,
  ].join('')
  const commands = [
    ...config.nats.nodes.map((_, at) => `nearside nats ${natsFile(at)}`),
    `nearside serve ingest${flags}`,
    ...Object.keys(config.regions).flatMap((region) =>
      ['aggregator', 'edge'].map((tier) => `nearside serve ${tier} --region ${region}${flags}`),
    ),
  ]
  return [
    '',
    `Give each machine ${config.path} and its own file from ${relative('.', data.path('fleet'))}.`,
    `${relative('.', data.path('keys'))} signs tokens: back it up, and copy it to no server. Then start:`,
    ...commands.map((command) => `  ${command}`),
  ]
}

async function run(flags: InitFlags): Promise<void> {
  const isNew = !existsSync(flags.config)
  if (isNew) writeConfig(flags)
  else if (flags.regions || flags.nats) {
    throw new NearsideError(
      'invalid_config',
      `${flags.config} exists. Edit it, and run \`nearside init\` without --regions and --nats.`,
    )
  }
  const config = readFleetConfig(flags.config)
  const data = new DataFolder(flags.data)
  const files = await writeMachineFiles(data, config)
  const written = [...(isNew ? [flags.config] : []), ...files.map((path) => relative('.', path))]
  if (flags.json) return console.log(JSON.stringify({ config: flags.config, written }))
  const lines = written.length > 0 ? written.map((path) => `Wrote ${path}`) : ['Every file is up to date.']
  console.log([...lines, ...(isNew ? nextSteps(data, config) : [])].join('\n'))
}

export function command(): Command {
  return new Command('init')
    .description("write a fleet's configuration, its keys, and each machine's secrets; safe to run again")
    .addOption(configOption())
    .option('--regions <names>', 'for a new configuration (default: eu,apac)', commaList)
    .option('--nats <hosts>', 'likewise: one host, or three for a cluster (default: 127.0.0.1)', commaList)
    .action(run)
}
