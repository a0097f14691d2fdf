import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { Command, Option } from 'commander'
import { printable } from '../../node/system/printable.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { TenantSettings, TenantStatus } from '../../shared/wire/admin.ts'
import type { TenantAnswerSettings } from '../../shared/wire/answer.ts'
import { TAKEOVERS } from '../../shared/wire/descriptor.ts'
import type { CompareRequest, RolloutStep } from '../../shared/wire/rollout.ts'
import { SEARCH_MODES } from '../../shared/wire/search.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { untilBuilt, untilServed } from '../admin/await-rollout.ts'
import { readQueries } from '../admin/query-file.ts'
import { commaList } from '../common-options.ts'
import { positiveInteger } from '../flag-values.ts'
import { addModelFlags, type ModelFlags, namedEmbedder } from '../model-flags.ts'
import { compare, comparisonLines } from '../output/comparison.ts'
import { tenantLines } from '../output/status-lines.ts'
import { readSynonyms, SYNONYMS_HELP } from '../synonyms-file.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

interface WaitFlags extends TargetOptions {
  wait: boolean
}

interface SetFlags
  extends WaitFlags,
    Omit<TenantSettings, 'regions' | 'answer' | 'synonyms'>,
    TenantAnswerSettings,
    ModelFlags {
  /** A file, or false for none. */
  synonyms?: string | false
  defaultAnswers?: boolean
  regions?: string[]
  allRegions?: boolean
}

interface CompareFlags extends TargetOptions, Pick<CompareRequest, 'mode' | 'region'> {
  topK: number
  qrels?: string
}

async function showOutcome(admin: AdminClient, tenant: string, flags: WaitFlags): Promise<void> {
  if (flags.wait) await untilBuilt(admin, tenant)
  const status = await (flags.wait ? untilServed(admin, tenant) : admin.tenant(tenant))
  console.log(flags.json ? JSON.stringify(status) : printable(tenantLines(status).join('\n')))
  const missing = new Set(status.edges.flatMap(({ missingModels }) => missingModels))
  for (const model of [status.model, status.standby?.model].filter((name) => name && missing.delete(name))) {
    const remedy = 'Add it to "otherEmbedders" under [models] in nearside.toml, and restart or deploy them.'
    console.error(printable(`Some edges lack ${model}, and cannot switch to it. ${remedy}`))
  }
}

async function set(tenant: string, flags: SetFlags): Promise<void> {
  const { shards, takeover, rebuild, canary, dropStandby } = flags
  // The local stack may have been started from another folder.
  const model =
    flags.model && flags.url === undefined && existsSync(flags.model)
      ? resolve(flags.model)
      : namedEmbedder(flags)
  const { instructions, contextTokens, sourcesMax } = flags
  const answer = { instructions, contextTokens, sourcesMax }
  const settings = {
    regions: flags.allRegions ? null : flags.regions,
    shards,
    model,
    takeover,
    rebuild,
    canary,
    dropStandby,
    synonyms:
      flags.synonyms === false
        ? null
        : flags.synonyms === undefined
          ? undefined
          : await readSynonyms(flags.synonyms),
    answer: flags.defaultAnswers
      ? null
      : Object.values(answer).some((one) => one !== undefined)
        ? answer
        : undefined,
  }
  if (Object.values(settings).every((value) => value === undefined)) {
    throw new NearsideError(
      'invalid_request',
      'Say what to set, such as --regions, --shards, --model or --instructions; --help lists them all.',
    )
  }
  const admin = await AdminClient.open(flags)
  await admin.setTenant(tenant, settings)
  await admin.waitForWrites(tenant)
  await showOutcome(admin, tenant, flags)
}

async function compareOn(tenant: string, path: string, flags: CompareFlags): Promise<void> {
  const { topK, mode, region } = flags
  const queries = await readQueries(path, flags.qrels)
  const comparison = await compare(await AdminClient.open(flags), tenant, queries, { topK, mode, region })
  console.log(flags.json ? JSON.stringify(comparison) : printable(comparisonLines(comparison).join('\n')))
}

function stateOf({ generation, building, standby }: TenantStatus): string {
  return JSON.stringify([generation, building?.model, standby?.role])
}

function stepCommand(step: RolloutStep, description: string): Command {
  const command = new Command(step)
    .description(description)
    .argument('<tenant>')
    .option('--no-wait', 'return before the edges have switched')
  return addRemoteOptions(command).action(async (tenant: string, flags: WaitFlags) => {
    const admin = await AdminClient.open(flags)
    const before = await admin.tenant(tenant)
    await admin.switchTenant(tenant, step)
    await admin.waitForWrites(tenant)
    // Behind a long queue of writes, ingest answers before it knows whether it will refuse.
    if (stateOf(await admin.tenant(tenant)) === stateOf(before))
      throw new NearsideError('wrong_state', `Ingest refused to ${step}; run it again to see why.`)
    await showOutcome(admin, tenant, flags)
  })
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
      "change a tenant's regions, shard count, model or answers; edges switch when the new shards are whole",
    )
    .argument('<tenant>')
    .option('--regions <names>', 'the default and the ceiling for its documents', commaList)
    .addOption(new Option('--all-regions', 'lift that limit').conflicts('regions'))
    .option('--shards <number>', 'how many shards its documents are spread over', positiveInteger)
    .option('--synonyms <file>', SYNONYMS_HELP)
    .option('--no-synonyms', 'clear them')
    .option('--canary', 'build beside the active generation, and do not switch until `tenant promote`')
    .option('--drop-standby', 'give up the canary or the previous generation')
    .option('--rebuild', 'build new shards even though nothing else changes')
    .addOption(
      new Option('--takeover <when>', 'whether edges give up what they hold from a lost core').choices(
        TAKEOVERS,
      ),
    )
    .option('--instructions <text>', "added to the LLM's system prompt: a tone, a language")
    .option('--context-tokens <number>', "the size of a prompt's sources", positiveInteger)
    .option('--sources-max <number>', 'the most sources in a prompt', positiveInteger)
    .addOption(
      new Option('--default-answers', 'clear those three').conflicts([
        'instructions',
        'contextTokens',
        'sourcesMax',
      ]),
    )
    .option('--no-wait', 'return before the new shards are built')
  addModelFlags(setCommand, 'the embedder, by hub name or folder; everything is embedded again')
  const compareCommand = new Command('compare')
    .description('run queries on the active generation and on the canary or the previous one')
    .argument('<tenant>')
    .argument('<queries>', "a query on each line, as text or JSON (.jsonl), or a folder in BEIR's layout")
    .option('--qrels <file>', "relevance judgements, in BEIR's or TREC's format")
    .option('--top-k <number>', 'how many documents to compare', positiveInteger, 10)
    .addOption(new Option('--mode <mode>', 'how to search (default: hybrid)').choices(SEARCH_MODES))
    .option('--region <name>', 'whose documents to search (default: the one that has most)')
  const deleteCommand = new Command('delete')
    .description('delete a tenant and all that it holds')
    .argument('<tenant>')
    .option('--yes', 'confirm it')
  return new Command('tenant')
    .description('configure a tenant, roll out another model for it, or delete it')
    .addCommand(addRemoteOptions(setCommand).action(set))
    .addCommand(addRemoteOptions(compareCommand).action(compareOn))
    .addCommand(stepCommand('promote', 'switch to the canary'))
    .addCommand(
      stepCommand('rollback', 'cancel a build, drop the canary, or switch back to the previous generation'),
    )
    .addCommand(addRemoteOptions(deleteCommand).action(remove))
}
