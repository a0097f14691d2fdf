import type { SiteManifest } from '../replication/site-format.ts'
import type { EdgeSettingsInput } from './edge.ts'

/** What `nearside build` puts at the top of the Worker's script, as the constant `NEARSIDE_SITE`. */
export interface BuiltSite {
  manifest: SiteManifest
  settings: EdgeSettingsInput
}
