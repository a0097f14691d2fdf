import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { MiniflareOptions } from 'miniflare'
import pLimit from 'p-limit'
import { z } from 'zod'
import { requireFreePort } from '../../node/server/http-server.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { BuiltSite } from '../../shared/settings/built-site.ts'
import { isJsonObject, jsonObjectSchema, overlay } from '../../shared/wire/json-object.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { OutputFolder, WORKER, WRANGLER_CONFIG } from '../deploying/output-folder.ts'
import { parseWranglerConfig } from '../deploying/wrangler-config.ts'
import { LOOPBACK } from '../dev/ports.ts'
import { tokenCommand } from '../keys/token-command.ts'
import { startMiniflare } from './miniflare.ts'
import { readSitePreamble } from './site-script.ts'

/** Passed on from the environment, in place of `wrangler secret put`. */
const SECRETS = ['NEARSIDE_LLM_API_KEY', 'NEARSIDE_METRICS_TOKEN']

/** The part of `wrangler.toml` that decides how a site behaves. */
const configSchema = z.object({
  main: z.string(),
  compatibility_date: z.string(),
  compatibility_flags: z.array(z.string()).default([]),
  assets: z.object({
    directory: z.string(),
    binding: z.string(),
    run_worker_first: z.boolean().default(false),
  }),
  vars: jsonObjectSchema.default({}),
  ratelimits: z
    .array(z.object({ name: z.string(), simple: z.object({ limit: z.int(), period: z.literal([10, 60]) }) }))
    .default([]),
})

export interface Preview {
  url: string
  site: BuiltSite
  /** Serves what the folder holds by now, at the same address. */
  reload(): Promise<void>
  close(): Promise<void>
}

function readFolder(
  output: OutputFolder,
  port: number,
  data?: DataFolder,
): { site: BuiltSite; options: MiniflareOptions } {
  const path = output.path(WRANGLER_CONFIG)
  const config = parseWith(configSchema, parseWranglerConfig(readFileSync(path, 'utf8'), path))
  const script = output.read(config.main) ?? ''
  const site = readSitePreamble(script, output.path(config.main))
  const kernels = readdirSync(output.path(WORKER)).filter((name) => name.endsWith('.wasm'))
  const secrets = SECRETS.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : []))
  const own = config.vars.NEARSIDE_EDGE ?? {}
  const help = data && { playground: { tokenHelp: tokenCommand(data, site.manifest.tenant, 'query') } }
  const edge = help && isJsonObject(own) ? overlay(help, own) : own
  const options: MiniflareOptions = {
    host: LOOPBACK,
    port,
    compatibilityDate: config.compatibility_date,
    compatibilityFlags: config.compatibility_flags,
    modulesRoot: output.root,
    modules: [
      { type: 'ESModule', path: output.path(config.main), contents: script },
      ...kernels.map((name) => ({ type: 'CompiledWasm' as const, path: output.path(WORKER, name) })),
    ],
    bindings: { ...config.vars, NEARSIDE_EDGE: edge, ...Object.fromEntries(secrets) },
    ratelimits: Object.fromEntries(config.ratelimits.map(({ name, simple }) => [name, { simple }])),
    assets: {
      directory: join(output.root, config.assets.directory),
      binding: config.assets.binding,
      routerConfig: {
        has_user_worker: true,
        invoke_user_worker_ahead_of_assets: config.assets.run_worker_first,
      },
    },
  }
  return { site, options }
}

/** Runs a built site on workerd, behind the same asset router as on Cloudflare. `data` has its keys. */
export async function startPreview(folder: string, port: number, data?: DataFolder): Promise<Preview> {
  if (OutputFolder.kindOf(folder) !== 'site') {
    throw new NearsideError(
      'not_found',
      `${folder} holds no site; \`nearside build PATH --out DIR\` makes one.`,
    )
  }
  const output = new OutputFolder(folder, 'site')
  const { site, options } = readFolder(output, port, data)
  if (port !== 0) await requireFreePort('the preview', { host: LOOPBACK, port })
  let running = await startMiniflare(options)
  const url = await running.miniflare.ready
  const inTurn = pLimit(1)
  async function reload(): Promise<void> {
    // Read first, so that a mistake in the folder leaves the earlier site running.
    const next = readFolder(output, Number(url.port), data)
    await running.stop()
    await running.ended
    running = await startMiniflare(next.options)
  }
  return { url: url.origin, site, reload: () => inTurn(reload), close: () => inTurn(() => running.stop()) }
}
