import { type Generation, servesRegion, type TenantDescriptor } from '../../shared/wire/descriptor.ts'
import { hasModel } from '../runtime/models/asset-model.ts'
import type { ModelAssets } from '../runtime/models/edge-model.ts'

/** Which models this edge was deployed with, and so which of a tenant's generations it should serve. */
export class DeployedModels {
  readonly #assets: ModelAssets
  readonly #present = new Map<string, boolean>()

  constructor(assets: ModelAssets) {
    this.#assets = assets
  }

  /** Fingerprints that a descriptor has named, and that are not here. */
  get missing(): string[] {
    return [...this.#present].flatMap(([fingerprint, present]) => (present ? [] : fingerprint))
  }

  forget(): void {
    this.#present.clear()
  }

  /**
   * The descriptor as it applies here: an edge that lacks the active generation's model serves a standby
   * whose model it has. With none, it serves the active one by keyword, and never one that has stopped.
   */
  async adapt(descriptor: TenantDescriptor, region: string): Promise<TenantDescriptor> {
    const { generation: active, standby = [] } = descriptor
    if (active === null || !servesRegion(descriptor, region)) return descriptor
    const usable: Generation[] = []
    for (const generation of [active, ...standby]) {
      if (generation.regions.includes(region) && (await this.#has(generation))) usable.push(generation)
    }
    const [chosen = active] = usable
    if (chosen === active) return descriptor
    return {
      ...descriptor,
      generation: chosen,
      standby: [active, ...standby.filter((each) => each !== chosen)],
    }
  }

  async #has({ model: { fingerprint } }: Generation): Promise<boolean> {
    const present = this.#present.get(fingerprint) ?? (await hasModel(this.#assets, fingerprint))
    this.#present.set(fingerprint, present)
    return present
  }
}
