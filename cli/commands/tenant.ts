import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { Command, Option } from 'commander'
import { NearsideError } from '../../shared/errors.ts'
import { TAKEOVERS } from '../../shared/replication/descriptor.ts'
import type { TenantSettings, TenantStatus } from '../../shared/wire/admin.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { tenantLines } from '../admin/status-lines.ts'
import { commaList } from '../common-options.ts'
import { positiveInteger } from '../flag-values.ts'
import { printable } from '../printable.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

const BUILD_POLL_MS = 500

interface SetFlags extends TargetOptions, Omit<TenantSettings, 'regions'> {
  regions?: string[]
  allRegions?: boolean
  wait: boolean
}

async function untilBuilt(admin: AdminClient, tenant: string): Promise<TenantStatus> {
  for (let polls = 0; ; polls += 1) {
    const status = await admin.tenant(tenant)
    if (status.building === null) return status
    if (polls === 0)
      console.error('Building the new generation beside the old one. Ctrl-C stops only the waiting.')
    await sleep(BUILD_POLL_MS)
  }
}

async function set(tenant: string, flags: SetFlags): Promise<void> {
  const { shards, takeover, rebuild } = flags
  // The local stack may have been started from another folder.
  const model =
    flags.model && flags.url === undefined && existsSync(flags.model) ? resolve(flags.model) : flags.model
  const settings = { regions: flags.allRegions ? null : flags.regions, shards, model, takeover, rebuild }
  if (Object.values(settings).every((value) => value === undefined)) {
    throw new NearsideError(
      'invalid_request',
      'Say what to set: --regions, --all-regions, --shards, --model, --takeover or --rebuild.',
    )
  }
  const admin = await AdminClient.open(flags)
  await admin.setTenant(tenant, settings)
  await admin.waitForWrites(tenant)
  const status = await (flags.wait ? untilBuilt(admin, tenant) : admin.tenant(tenant))
  console.log(flags.json ? JSON.stringify(status) : printable(tenantLines(status).join('\n')))
}

async function remove(tenant: string, flags: TargetOptions & { yes?: boolean }): Promise<void> {
  if (!flags.yes) {
    throw new NearsideError(
      'invalid_request',
      `This deletes every document of "${tenant}", everywhere. Add --yes to go ahead.`,
    )
  }
  const receipt = await (await AdminClient.open(flags)).deleteTenant(tenant)
  console.log(
    flags.json ? JSON.stringify(receipt) : printable(`Deleted the tenant ${JSON.stringify(tenant)}.`),
  )
}

export function command(): Command {
  const setCommand = new Command('set')
    .description(
      "change a tenant's regions, shard count or model; edges switch when the new shards are whole",
    )
    .argument('<tenant>')
    .option('--regions <names>', 'the default and the ceiling for its documents', commaList)
    .addOption(new Option('--all-regions', 'lift that limit').conflicts('regions'))
    .option('--shards <number>', 'how many shards its documents are spread over', positiveInteger)
    .option('--model <name>', 'the embedder, by hub name or folder; everything is embedded again')
    .option('--rebuild', 'build new shards even though nothing else changes')
    .addOption(
      new Option('--takeover <when>', 'whether edges give up what they hold from a lost core').choices(
        TAKEOVERS,
      ),
    )
    .option('--no-wait', 'return before the new shards are built')
  const deleteCommand = new Command('delete')
    .description('delete a tenant and all that it holds')
    .argument('<tenant>')
    .option('--yes', 'confirm it')
  return new Command('tenant')
    .description('configure or delete a tenant')
    .addCommand(addRemoteOptions(setCommand).action(set))
    .addCommand(addRemoteOptions(deleteCommand).action(remove))
}
