import { Command, Option } from 'commander'
import { FORMAT_LIST } from '../../documents/formats/file-formats.ts'
import { printable } from '../../node/system/printable.ts'
import { isUrl } from '../../ops/crawl/scope.ts'
import { type IngestOptions, ingestPaths } from '../../ops/sync/ingest-paths.ts'
import { type IngestReport, noticeLines, summaryLine } from '../../ops/sync/ingest-report.ts'
import { waitUntilSearchable } from '../../ops/sync/searchable.ts'
import { watchPaths } from '../../ops/sync/watch-paths.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import { commaList } from '../common-options.ts'
import { addCrawlFlags, type CrawlFlags, withCrawled } from '../crawl-flags.ts'
import { printDryRun } from '../output/dry-run.ts'
import { addSourceFlags, type SourceFlags, sourceOptionsOf } from '../source-flags.ts'
import { addTargetOptions, resolveTarget, type Target, type TargetOptions } from '../target.ts'

/** A busy server asks for a wait of a second or a few, so this outlasts minutes of overload. */
const RETRIES = 60
const EXIT_INTERRUPTED = 130

interface IngestFlags extends SourceFlags, CrawlFlags, TargetOptions {
  regions?: string[]
  sync?: boolean
  watch?: boolean
  allowMassDelete?: boolean
  replace?: boolean
  source?: string
  dryRun?: boolean
  edgeUrl?: string[]
}

async function targetOf(flags: IngestFlags): Promise<Target | undefined> {
  if (flags.dryRun && !flags.sync) return undefined
  const target = await resolveTarget(flags, { tier: 'ingest', scopes: ['write'] })
  const known = Object.keys(target.edges)
  const unknown = flags.regions?.find((region) => known.length > 0 && !known.includes(region))
  if (unknown)
    throw new NearsideError(
      'unknown_region',
      `The stack has no region "${unknown}", only ${known.join(', ')}.`,
    )
  return {
    ...target,
    edges: { ...target.edges, ...Object.fromEntries((flags.edgeUrl ?? []).map((url) => [url, url])) },
  }
}

function assertFoundFiles(report: IngestReport, flags: IngestFlags): void {
  if (report.files > 0 || report.refusedCount > 0 || flags.sync) return
  throw new NearsideError(
    'not_found',
    `There is nothing to ingest. Nearside reads ${FORMAT_LIST}; for files that .gitignore hides, pass --no-ignore.`,
  )
}

async function ingest(paths: string[], flags: IngestFlags, signal: AbortSignal): Promise<void> {
  if (flags.regions?.length === 0) throw new NearsideError('invalid_request', '--regions must name a region.')
  if (flags.watch && paths.some(isUrl))
    throw new NearsideError(
      'invalid_request',
      'A site cannot be watched; run this with --sync on a schedule.',
    )
  const target = await targetOf(flags)
  const client = new NearsideClient({ ingestUrl: target?.url, token: target?.token, retries: RETRIES })
  const { regions, sync, replace, allowMassDelete, source: sourceName } = flags
  const sources = await withCrawled(paths, { ...sourceOptionsOf(flags), sourceName, signal }, flags)
  const options = { ...sources, regions, sync, replace, allowMassDelete, paths, client, signal }
  const live = { ...options, progress: true } satisfies IngestOptions

  const onReport = async (report: IngestReport): Promise<void> => {
    for (const line of noticeLines(report)) console.error(line)
    if (!flags.watch) assertFoundFiles(report, flags)
    const { writeToken } = report
    if (target && writeToken)
      await waitUntilSearchable({ edges: target.edges, token: target.queryToken, writeToken, signal })
    if (!flags.dryRun) console.log(flags.json ? JSON.stringify(report) : summaryLine(report))
    if (report.refusedCount > 0 && !flags.watch) process.exitCode = 1
  }
  if (flags.dryRun) return onReport(await printDryRun(options, flags.json === true))
  if (!flags.watch) return onReport(await ingestPaths(live))
  console.error('Watching for changes. Ctrl-C stops.')
  const onError = (error: unknown): void => console.error(`nearside: ${printable(messageOf(error))}`)
  await watchPaths(live, { onReport, onError })
}

async function run(paths: string[], flags: IngestFlags): Promise<void> {
  const interrupt = new AbortController()
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => interrupt.abort())
  try {
    await ingest(paths, flags, interrupt.signal)
  } catch (error) {
    if (!interrupt.signal.aborted) throw error
    if (flags.watch) return
    console.error('Stopped. Run the same command to go on: nothing is embedded twice.')
    process.exitCode = EXIT_INTERRUPTED
  } finally {
    // After a failure, requests still in flight would keep the process alive.
    interrupt.abort()
  }
}

export function command(): Command {
  const ingestCommand = new Command('ingest')
    .description('make files, folders and sites searchable')
    .argument(
      '<path...>',
      "files, folders, or the URL of a site or sitemap; a file's id is its path inside the folder",
    )
    .option('--regions <names>', 'keep the documents in these regions only, in later runs too', commaList)
    .option('--sync', 'also delete the documents whose files or rows are gone')
    .addOption(new Option('--watch', 'sync, and again after every change').conflicts('dryRun'))
    .option('--allow-mass-delete', "let a sync delete most of a path's documents")
    .option('--drafts', "include a crawled site's noindex pages")
    .option('--dry-run', 'show what would be sent, and change nothing')
    .option(
      '--source <name>',
      'what later runs know these documents by (default: the full path of the folder)',
    )
    .option('--replace', 'take over ids that another source wrote')
    .option('--edge-url <urls>', 'with --url: also wait until these edges show the documents', commaList)
  return addCrawlFlags(addSourceFlags(addTargetOptions(ingestCommand))).action(run)
}
