import { type Command, Option } from 'commander'
import { NearsideClient } from '../shared/client/client.ts'
import type { Filter } from '../shared/wire/filter.ts'
import { SEARCH_MODES, type SearchMode, type SearchRequest } from '../shared/wire/search.ts'
import { jsonObject, positiveInteger } from './flag-values.ts'
import { addTargetOptions, resolveTarget, type TargetOptions } from './target.ts'

export interface QueryFlags extends TargetOptions {
  region?: string
  topK?: number
  mode?: SearchMode
  filter?: Filter
  rerank?: boolean
  budgetMs?: number
  typos?: boolean
  explain?: boolean
}

/** The flags that `search` and `ask` share. */
export function addQueryFlags(command: Command): Command {
  return addTargetOptions(command)
    .addOption(
      new Option('--region <name>', "which of the local stack's edges (default: the first)").conflicts('url'),
    )
    .option('-k, --top-k <number>', 'how many passages', positiveInteger)
    .addOption(new Option('--mode <mode>', 'how to match (default: hybrid)').choices(SEARCH_MODES))
    .option('--filter <json>', 'only documents with this metadata, such as \'{"shelf":"x"}\'', jsonObject)
    .option('--no-typos', 'leave a word that finds nothing uncorrected')
    .option('--budget-ms <number>', 'the time allowed; stages that do not fit are skipped', positiveInteger)
    .option('--explain', 'also show the ranks at each stage (needs the scope explain)')
}

export function requestOf(words: string[], flags: QueryFlags): SearchRequest {
  const { topK, mode, filter, rerank, budgetMs, explain } = flags
  return {
    query: words.join(' '),
    topK,
    mode,
    filter,
    rerank,
    budgetMs,
    explain,
    typos: flags.typos === false ? false : undefined,
  }
}

export async function edgeClientOf(flags: QueryFlags): Promise<NearsideClient> {
  const scopes = flags.explain ? (['query', 'explain'] as const) : (['query'] as const)
  const { url, token } = await resolveTarget(flags, { tier: 'edge', scopes, region: flags.region })
  return new NearsideClient({ edgeUrl: url, token })
}
