import { basename, dirname } from 'node:path'
import { parse, stringify } from 'smol-toml'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { COMPATIBILITY_DATE, COMPATIBILITY_FLAGS } from '../workerd/edge-worker.ts'
import { ASSETS, type OutputFolder, WORKER, WRANGLER_CONFIG } from './output-folder.ts'

const BEGIN = '# --- Each build rewrites this block. Your changes outside it are kept. ---'
const END = '# --- End of the block. ---'
const NO_PREVIEW_URLS = `# With preview URLs, every earlier version stays reachable, with its documents and keys.
preview_urls = false
`
const KEEP_LOGS = `
# Without this, Cloudflare keeps no logs. Its own record of each request, with the client's address, is left off.
[observability]
enabled = true
logs = { invocation_logs = false }
`
/** Two of these and the prefix stay within the 54 characters that a name with preview URLs may have. */
const NAME_PART_CHARS_MAX = 22

/** After the project as well as the folder, since a deploy replaces any Worker of the same name. */
function workerName(root: string): string {
  const parts = [dirname(root), root].map((folder) =>
    basename(folder).normalize('NFKD').replace(/\p{M}/gu, ''),
  )
  const words = parts.flatMap(
    (part) =>
      part
        .toLowerCase()
        .slice(-NAME_PART_CHARS_MAX)
        .match(/[a-z0-9]+/g) ?? [],
  )
  return ['nearside', ...words].join('-')
}

function firstConfig(root: string, footer: string): string {
  return `name = "${workerName(root)}"
main = "${WORKER}/index.js"
no_bundle = true
compatibility_date = "${COMPATIBILITY_DATE}"
compatibility_flags = ${JSON.stringify(COMPATIBILITY_FLAGS)}
send_metrics = false
# Further top-level keys, such as routes and account_id, go here.

${BEGIN}
${END}
${KEEP_LOGS}${footer}`
}

export function parseWranglerConfig(text: string, path: string): Record<string, unknown> {
  try {
    return parse(text)
  } catch (cause) {
    throw new NearsideError('invalid_config', `${path} is not valid: ${messageOf(cause)}`, { cause })
  }
}

/** The folder's `wrangler.toml` with `tables` in its generated block. `footer` ends a file that is new. */
export function wranglerConfig(output: OutputFolder, tables: Record<string, unknown>, footer = ''): string {
  const path = output.path(WRANGLER_CONFIG)
  const earlier = output.read(WRANGLER_CONFIG)?.replace(/^\ufeff/, '') ?? firstConfig(output.root, footer)
  const [beginAt, endAt] = [earlier.indexOf(BEGIN), earlier.indexOf(END)]
  if (beginAt < 0 || endAt < beginAt) {
    const remedy = 'Put its two "# ---" lines back, or delete the file.'
    throw new NearsideError('invalid_config', `${path} has lost the block that a build writes. ${remedy}`)
  }
  // Without `run_worker_first`, Cloudflare would serve the assets to anyone who asks.
  const assets = { directory: ASSETS, binding: 'ASSETS', run_worker_first: true }
  const block = stringify({ assets, ...tables }).trim()
  const text = `${earlier.slice(0, beginAt)}${BEGIN}\n${block}\n${earlier.slice(endAt)}`
  // Outside the block, so that they can be changed. A top-level key must come before every table.
  const { preview_urls: previewUrls, observability } = parseWranglerConfig(text, path)
  return (previewUrls === undefined ? NO_PREVIEW_URLS : '') + text + (observability ? '' : KEEP_LOGS)
}
