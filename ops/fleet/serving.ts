import { type PreparedModel, prepareModel } from '../../node/models/prepare.ts'
import type { Address } from '../../node/server/http-server.ts'
import type { Resources } from '../../node/server/resources.ts'
import type { Logger } from '../../shared/base/logger.ts'
import type { DataFolder } from '../data/data-folder.ts'
import { type FleetConfig, modelIn } from './config.ts'
import type { Secrets } from './secrets.ts'

/** What `nearside serve` and `nearside dev` give a tier. Releasing `resources` drains and stops it. */
export interface Serving {
  config: FleetConfig
  data: DataFolder
  secrets: Secrets
  address: Address
  log: Logger
  resources: Resources
}

export interface ServedTier {
  url: string
  adminUrl?: string
  /** Resolves, with the reason, if the tier can never work again and the process should end. */
  failure?: Promise<string>
}

export function prepareConfigured(config: FleetConfig, name: string): Promise<PreparedModel> {
  return prepareModel(modelIn(config, name), { runtime: config.models.runtime })
}
