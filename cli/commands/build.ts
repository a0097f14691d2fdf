import { resolve } from 'node:path'
import { Command, Option } from 'commander'
import { DEFAULT_EMBEDDER } from '../../node/models/presets.ts'
import { shellWord } from '../../node/system/shell-word.ts'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { reachabilityWarning } from '../../ops/deploying/reachability.ts'
import { buildSite, type SiteSummary } from '../../ops/site/build-site.ts'
import { Omissions } from '../../ops/site/omissions.ts'
import { counted, IngestReport, noticeLines } from '../../ops/sync/ingest-report.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { tenantSchema } from '../../shared/wire/names.ts'
import { addCrawlFlags, type CrawlFlags, withCrawled } from '../crawl-flags.ts'
import { positiveInteger } from '../flag-values.ts'
import { addLlmFlags, type LlmFlags, llmOf } from '../llm-flags.ts'
import { addModelFlags, embedderFor, type ModelFlags } from '../model-flags.ts'
import { widgetLines } from '../output/widget-lines.ts'
import { addSourceFlags, type SourceFlags, sourceOptionsOf } from '../source-flags.ts'
import { readSynonyms, SYNONYMS_HELP } from '../synonyms-file.ts'
import { DEMO_TENANT } from '../target.ts'

/** What fits beside the default model in a Worker's 128 MB. */
const CHUNKS_MAX = 60_000
const MIB = 1024 * 1024
/** What those 128 MB leave after the script, the caches and requests in flight. */
const MEMORY_BYTES_MAX = 84 * MIB

interface BuildFlags extends SourceFlags, CrawlFlags, LlmFlags, ModelFlags {
  out: string
  public?: boolean
  queryLog?: boolean
  tenant: string
  synonyms?: string
  runtime?: RuntimeName
  threads?: number
  chunksMax: number
}

function requireValid(flag: string, result: { error?: { issues: { message: string }[] } }): void {
  if (result.error) throw new NearsideError('invalid_request', `${flag} ${result.error.issues[0].message}.`)
}

function nextSteps(site: SiteSummary, report: IngestReport, flags: BuildFlags): string[] {
  const { out, llmUrl, data } = flags
  const sizes = `${counted(report.documents, 'document')}, ${counted(site.chunks, 'chunk')}`
  const dataFlag = data === '.nearside' ? '' : ` --data ${shellWord(data)}`
  const lines = [
    `Built ${out}: ${sizes}, ${site.embedded.toLocaleString('en')} embedded.`,
    site.public
      ? 'Anyone who can reach it can search these documents.'
      : `Requests need a token: nearside token --tenant ${shellWord(site.tenant)}${dataFlag}`,
    `Try it:    nearside preview ${shellWord(out)}${site.public ? '' : dataFlag}`,
    `Deploy it: cd ${shellWord(out)} && npx wrangler deploy`,
    'Then paste this into your pages, with the address that the deploy prints:',
    ...widgetLines('https://YOUR-WORKER.workers.dev', site.public ? undefined : 'TOKEN'),
  ]
  if (site.linksToSources > 0)
    lines.push(
      `${counted(site.linksToSources, 'link')} will lead to a Markdown file. If a generator builds the pages, name it with --site.`,
    )
  if (llmUrl === undefined) return lines
  lines.push('If the LLM needs a key: npx wrangler secret put NEARSIDE_LLM_API_KEY')
  if (flags.llmHeader)
    lines.push(`The LLM's headers are in the Worker's script. If one is secret, do not commit ${out}.`)
  return lines
}

async function run(paths: string[], flags: BuildFlags): Promise<void> {
  const { out, tenant, runtime, threads, chunksMax, drafts } = flags
  requireValid('--tenant', tenantSchema.safeParse(tenant))
  const llm = await llmOf(flags)
  const synonyms = flags.synonyms === undefined ? undefined : await readSynonyms(flags.synonyms)
  const named = sourceOptionsOf(flags)
  const sources = await withCrawled(
    paths,
    { ...named, skipFolders: [...(named.skipFolders ?? []), resolve(out)] },
    flags,
  )
  const model = (await embedderFor(flags, paths, sources)) ?? DEFAULT_EMBEDDER
  const options = {
    ...{ paths, out, tenant, model, runtime, threads, chunksMax, drafts, sources, synonyms },
    isPublic: flags.public === true,
    queryLog: flags.queryLog,
    data: new DataFolder(flags.data),
    // The key is a secret of the Worker, and stays out of its script.
    llms: llm ? [{ ...llm, key: undefined }] : [],
  }
  const report = new IngestReport()
  const omissions = new Omissions()
  const site = await buildSite(options, report, omissions).finally(() => {
    for (const line of [...omissions.lines(), ...noticeLines(report)]) console.error(line)
  })
  const warning = flags.llmUrl && reachabilityWarning(flags.llmUrl)
  if (warning) console.error(warning)
  if (site.memoryBytes > MEMORY_BYTES_MAX) {
    const size = `The model and the shard take ${Math.round(site.memoryBytes / MIB)} MiB`
    console.error(`${size}, which may not fit a Worker on Cloudflare. Use a smaller model or fewer files.`)
  }
  const { files, documents, refused, refusedCount, skipped, skippedCount } = report
  const summary = {
    ...site,
    files,
    documents,
    refused,
    refusedCount,
    skipped,
    skippedCount,
    ...omissions.toJSON(),
  }
  console.log(flags.json ? JSON.stringify(summary) : nextSteps(site, report, flags).join('\n'))
  if (refusedCount > 0) process.exitCode = 1
}

export function command(): Command {
  const build = new Command('build')
    .description('write a Worker that searches and answers from files, with no broker or server')
    .argument(
      '<path...>',
      "files, folders, or the URL of a site or sitemap; a file's id is its path inside the folder",
    )
    .requiredOption('--out <dir>', 'a folder that is new, empty or from an earlier build')
    .option('--public', 'open search and answer to anyone, limited per address')
    .option('--drafts', 'with --public or a URL: include drafts and noindex pages')
    .option('--query-log', 'log queries and feedback, for `nearside insights`')
    .option('--tenant <name>', 'whose tokens may search the documents', DEMO_TENANT)
    .option('--synonyms <file>', SYNONYMS_HELP)
    .addOption(new Option('--runtime <name>', "the model's runtime").choices(['tuned', 'onnx']))
    .option('--threads <count>', 'model threads (default: one for each core)', positiveInteger)
    .option('--chunks-max <count>', 'refuse a larger site', positiveInteger, CHUNKS_MAX)
  return addCrawlFlags(addSourceFlags(addLlmFlags(addModelFlags(build)))).action(run)
}
