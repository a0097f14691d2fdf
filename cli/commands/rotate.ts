import { relative } from 'node:path'
import { Argument, Command } from 'commander'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { configOption, readFleetConfig } from '../../ops/fleet/config.ts'
import { readCredentials } from '../../ops/fleet/credentials.ts'
import { writeMachineFiles } from '../../ops/fleet/machine-files.ts'
import { ROTATION_STEPS, type RotationStep, replaceNatsPasswords, rotate } from '../../ops/fleet/rotation.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { CommonOptions } from '../common-options.ts'

const RESTART = 'Copy these to their machines, and restart each tier in turn.'

const NEXT: Record<RotationStep | 'nats', string> = {
  begin: `${RESTART} Then run \`nearside rotate switch\`.`,
  switch: `${RESTART} New tokens are signed with the new key; once no older one is needed, run \`nearside rotate finish\`.`,
  finish: `${RESTART} The old key and secrets are then refused.`,
  nats: 'Copy these to their machines, run `nats-server --signal reload` on each node, and restart the tiers whose file changed.',
}

async function run(
  step: RotationStep | 'nats',
  users: string[],
  flags: CommonOptions & { config: string },
): Promise<void> {
  const config = readFleetConfig(flags.config)
  const data = new DataFolder(flags.data)
  const credentials = readCredentials(data)
  if (credentials === null) {
    throw new NearsideError(
      'invalid_config',
      `${data.root} holds no fleet's keys. Run this where \`nearside init\` ran.`,
    )
  }
  if ((step === 'nats') !== users.length > 0) {
    throw new NearsideError(
      'invalid_config',
      'Name users after "nats", such as edge-eu, and after no other step.',
    )
  }
  if (step === 'nats') replaceNatsPasswords(data, credentials, users)
  else await rotate(data, credentials, step)
  const written = (await writeMachineFiles(data, config)).map((path) => relative('.', path))
  console.log(
    flags.json
      ? JSON.stringify({ written })
      : [...written.map((path) => `Wrote ${path}`), NEXT[step]].join('\n'),
  )
}

export function command(): Command {
  const step = new Argument('<step>', 'begin, switch and finish replace the signing key and the tier secrets')
  return new Command('rotate')
    .description("replace a fleet's keys or NATS passwords")
    .addArgument(step.choices([...ROTATION_STEPS, 'nats']))
    .argument('[users...]', 'after "nats": whose passwords to replace')
    .addOption(configOption())
    .action(run)
}
