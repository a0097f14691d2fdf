import { unwatchFile, watchFile } from 'node:fs'
import { join } from 'node:path'
import { Command } from 'commander'
import { DataFolder } from '../../ops/data/data-folder.ts'
import { WRANGLER_CONFIG } from '../../ops/deploying/output-folder.ts'
import { DEFAULT_PORT } from '../../ops/dev/ports.ts'
import { readSigningKeys, signToken } from '../../ops/keys/signing-keys.ts'
import { messageOf } from '../../shared/base/errors.ts'
import type { BuiltSite } from '../../shared/settings/built-site.ts'
import { playgroundLink } from '../../shared/wire/playground.ts'
import type { CommonOptions } from '../common-options.ts'
import { portNumber } from '../flag-values.ts'
import { widgetLines } from '../output/widget-lines.ts'
import { stopSignal } from '../stop-signal.ts'

/** The token is good at the deployed site too. */
const TOKEN_TTL_SECONDS = 12 * 3600
const WATCH_EVERY_MS = 500

interface PreviewFlags extends CommonOptions {
  port: number
}

async function tokenFor({ manifest, settings }: BuiltSite, data: DataFolder): Promise<string | undefined> {
  if (settings.auth === undefined) return undefined
  const accepted = settings.auth.jwks?.keys.map(({ kid }) => kid) ?? []
  const key = readSigningKeys(data)?.find(({ kid }) => accepted.includes(kid))
  if (key)
    return signToken(key, { tenant: manifest.tenant, scopes: ['query'], ttlSeconds: TOKEN_TTL_SECONDS })
  console.error(`${data.root} lacks the keys that the site was built with; pass their --data for a token.`)
  return undefined
}

async function run(folder: string, { port, data, json }: PreviewFlags): Promise<void> {
  const { startPreview } = await import('../../ops/site/preview.ts')
  const { url, site, reload, close } = await startPreview(folder, port, new DataFolder(data))
  const { stopped } = stopSignal()
  const config = join(folder, WRANGLER_CONFIG)
  try {
    const token = await tokenFor(site, new DataFolder(data))
    const playground = playgroundLink(url, token)
    watchFile(config, { interval: WATCH_EVERY_MS }, () =>
      reload().then(
        () => console.error(`Reloaded ${folder}.`),
        (error: unknown) => console.error(`nearside: ${messageOf(error)}`),
      ),
    )
    console.log(
      json
        ? JSON.stringify({ url, token, playground })
        : [
            `Serving ${folder}. Ctrl-C stops it.`,
            playground,
            'To try the search box, paste this into a page:',
            ...widgetLines(url, token),
          ].join('\n'),
    )
    await stopped
  } finally {
    unwatchFile(config)
    await close()
  }
}

export function command(): Command {
  return new Command('preview')
    .description('serve a built site on this machine, on workerd')
    .argument('<dir>', 'the --out folder of `nearside build`')
    .option('--port <number>', 'on 127.0.0.1; 0 picks a free one', portNumber, DEFAULT_PORT)
    .action(run)
}
