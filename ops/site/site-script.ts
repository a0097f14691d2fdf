import { NearsideError } from '../../shared/base/errors.ts'
import { parseSiteManifest } from '../../shared/replication/site-format.ts'
import type { BuiltSite } from '../../shared/settings/built-site.ts'

/** The first line of a site's script, which the bundle below it reads. */
export function sitePreamble(site: BuiltSite): string {
  return `const NEARSIDE_SITE = ${JSON.stringify(site)};\n`
}

export function readSitePreamble(script: string, path: string): BuiltSite {
  const json = /^const NEARSIDE_SITE = (\{[^\n]*\});\r?\n/.exec(script)?.[1]
  if (json === undefined)
    throw new NearsideError('corrupt_data', `${path} is missing or altered; build it again.`)
  const { manifest, settings }: BuiltSite = JSON.parse(json)
  return { manifest: parseSiteManifest(manifest), settings }
}
