import { randomInt } from 'node:crypto'
import { join } from 'node:path'
import { FORMAT_LIST } from '../../documents/formats/file-formats.ts'
import type { SourceOptions } from '../../documents/sources/read-sources.ts'
import { loadTokenizer, type PreparedModel, prepareModel } from '../../node/models/prepare.ts'
import { expectTask } from '../../node/models/prepared-model.ts'
import { packagePath } from '../../node/system/package-path.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { RuntimeName } from '../../shared/model/model.ts'
import { totalBytes } from '../../shared/model/parts.ts'
import { SITES_FOLDER } from '../../shared/replication/site-format.ts'
import type { EdgeSettingsInput } from '../../shared/settings/edge.ts'
import type { Synonyms } from '../../shared/wire/search.ts'
import { isUrl } from '../crawl/scope.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { installModels } from '../deploying/model-assets.ts'
import { ASSETS, OutputFolder, WRANGLER_CONFIG } from '../deploying/output-folder.ts'
import { wranglerConfig } from '../deploying/wrangler-config.ts'
import { ensureSigningKeys, publicKeySet } from '../keys/signing-keys.ts'
import type { IngestReport } from '../sync/ingest-report.ts'
import { Omissions } from './omissions.ts'
import { PublicContent } from './public-content.ts'
import { type SiteContents, writeSiteAssets } from './site-assets.ts'
import { readDocuments } from './site-documents.ts'
import { indexDocuments } from './site-index.ts'
import { sitePreamble } from './site-script.ts'

export interface SiteOptions {
  paths: readonly string[]
  out: string
  sources: SourceOptions
  tenant: string
  /** Without it, tokens signed by the keys in `data` are accepted. */
  isPublic: boolean
  /** Whether a public site includes drafts and `noindex` pages. */
  drafts?: boolean
  queryLog?: boolean
  data: DataFolder
  llms: EdgeSettingsInput['llms']
  model: string
  runtime?: RuntimeName
  threads?: number
  chunksMax: number
  synonyms?: Synonyms
}

export interface SiteSummary {
  out: string
  tenant: string
  public: boolean
  model: string
  revision: string
  chunks: number
  /** Chunks whose vector no earlier build had computed. */
  embedded: number
  /** About what the shard and the model take in the Worker's memory. */
  memoryBytes: number
  /** Documents whose link is only the path of a Markdown file, which few sites serve. */
  linksToSources: number
}

function configFooter(): string {
  return `
# Counts a public site's requests from one address across a Cloudflare location's isolates.
[[ratelimits]]
name = "NEARSIDE_RATE_LIMITER"
namespace_id = "${randomInt(1, 2 ** 31)}"
simple = { limit = 300, period = 60 }

# Any of the edge's settings can be laid over the built ones. For example:
# [vars.NEARSIDE_EDGE]
# cors = { origins = ["https://docs.example.com"] }
`
}

/** The script is replaced after all that it names is in place, and before anything old is removed. */
export async function writeSite(
  output: OutputFolder,
  contents: SiteContents,
  model: PreparedModel,
  settings: EdgeSettingsInput,
): Promise<string> {
  const manifest = await writeSiteAssets(output.path(ASSETS), contents)
  const removeOtherModels = await installModels(output, [model])
  await output.installWorker(
    packagePath('dist/worker', `site-${model.runtime}`),
    sitePreamble({ manifest, settings }),
  )
  await output.keepOnly(join(ASSETS, SITES_FOLDER), [manifest.revision])
  await removeOtherModels()
  // Last, because a running preview reloads when this file changes.
  await output.replace(WRANGLER_CONFIG, wranglerConfig(output, {}, configFooter()))
  return manifest.revision
}

/** Files that cannot be read go in `report`, and what may not be public in `omissions`. The rest are built. */
export async function buildSite(
  options: SiteOptions,
  report: IngestReport,
  omissions: Omissions = new Omissions(),
): Promise<SiteSummary> {
  const { paths, sources, tenant, isPublic, llms, chunksMax } = options
  const output = new OutputFolder(options.out, 'site')
  const inside = paths.find((path) => !isUrl(path) && output.contains(path))
  if (inside !== undefined) {
    throw new NearsideError('invalid_request', `${inside} is inside --out; keep the documents elsewhere.`)
  }
  // A fault in the file should not wait until everything has been embedded.
  wranglerConfig(output, {})

  let preparing: Promise<PreparedModel> | undefined
  const getModel = async (): Promise<PreparedModel> => {
    preparing ??= prepareModel(options.model, { runtime: options.runtime })
    expectTask(await preparing, 'embedder')
    return preparing
  }
  const skipFolders = [...(sources.skipFolders ?? []), output.root]
  const reading = { ...sources, skipFolders, chunksMax, loadTokenizer: () => getModel().then(loadTokenizer) }
  const namedMetadata = [...(sources.columns?.metadata ?? []), ...Object.keys(sources.metadata ?? {})]
  const publicContent = isPublic
    ? new PublicContent({ drafts: options.drafts, namedMetadata }, omissions)
    : undefined
  const documents = await readDocuments(paths, { ...reading, publicContent }, report)
  if (documents.length === 0) {
    throw new NearsideError(
      'not_found',
      `There is nothing to build. Nearside reads ${FORMAT_LIST}, unless hidden, ignored or left out.`,
    )
  }

  const model = await getModel()
  const { shard, embedded } = await indexDocuments(documents, model, options.threads)
  // Before the keys, which may be made inside it.
  await output.create()
  const access = isPublic
    ? { public: { tenant } }
    : { auth: { jwks: publicKeySet(await ensureSigningKeys(options.data)) } }
  const settings = {
    region: 'global',
    model: model.identity.fingerprint,
    llms,
    queryLog: options.queryLog,
    ...access,
  }
  const revision = await writeSite(
    output,
    { tenant, shard, documents, synonyms: options.synonyms },
    model,
    settings,
  )
  // A paged token table stays in the assets.
  const { tokenizer, graph, weights, head } = model.manifest.files
  const memoryBytes = shard.bytes + totalBytes([...tokenizer, ...graph, ...weights, ...head])
  const linksToSources = documents.filter(
    ({ fields: { url = '' } }) => !isUrl(url) && /\.(?:mdx?|markdown)$/i.test(url),
  ).length
  const sizes = { chunks: shard.chunkCount, embedded, memoryBytes, linksToSources }
  return { out: output.root, tenant, public: isPublic, model: model.identity.name, revision, ...sizes }
}
