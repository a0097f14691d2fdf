// What the fleet should hold: for each document, the change with the highest serial. Nothing else.
import { isDeepStrictEqual } from 'node:util'
import { chunksOf, type Step } from './workload.ts'

/** For each of a tenant's documents, the last change that a reader must see. */
export type Floor = Map<string, Step>

export interface View {
  tenant: string
  region: string
  shelf: number
  floor: Floor
}

const shows = (step: Step | undefined, region: string) => step?.state?.regions.includes(region) ?? false

export class Model {
  readonly #sent = new Map<number, Step>()
  readonly #acknowledged = new Map<string, Floor>()

  send(steps: Step[]) {
    for (const step of steps) this.#sent.set(step.serial, step)
  }

  acknowledge(steps: Step[]) {
    for (const step of steps) {
      const floor = this.#acknowledged.get(step.tenant) ?? new Map()
      if (step.serial > (floor.get(step.id)?.serial ?? 0)) floor.set(step.id, step)
      this.#acknowledged.set(step.tenant, floor)
    }
  }

  /** Everything acknowledged so far, to either writer. The token of any later write covers it. */
  floor(tenant: string): Floor {
    return new Map(this.#acknowledged.get(tenant))
  }

  chunkCount(tenant: string, region: string) {
    const shown = [...this.floor(tenant).values()].filter((step) => shows(step, region))
    return shown.reduce((sum, step) => sum + chunksOf(step.state.text).length, 0)
  }

  /**
   * What is wrong with a search that listed a whole shelf. Once every change is acknowledged and
   * in the floor, only an answer that equals the model passes.
   */
  faultsIn({ tenant, region, shelf, floor }: View, candidates): string[] {
    const faults: string[] = []
    const ids = new Set<string>(candidates.map(({ documentId }) => documentId))
    for (const id of ids) {
      const own = candidates.filter(({ documentId }) => documentId === id)
      const { serial } = own[0].metadata
      const step = this.#sent.get(serial)
      const whole = step?.state && {
        texts: chunksOf(step.state.text).sort(),
        fields: own.map(() => [serial, step.change.version ?? null]),
      }
      const found = {
        texts: own.map(({ text }) => text).sort(),
        fields: own.map(({ metadata, version }) => [metadata.serial, version ?? null]),
      }
      if (step?.tenant !== tenant || step.id !== id || step.shelf !== shelf || !shows(step, region))
        faults.push(`foreign: ${id} of change ${serial}`)
      else if (!isDeepStrictEqual(found, whole)) faults.push(`mixed: ${id} is ${JSON.stringify(found)}`)
      else if (serial < (floor.get(id)?.serial ?? 0))
        faults.push(`lost: ${id} is at change ${serial}, after ${floor.get(id).serial} was acknowledged`)
    }
    for (const step of floor.values()) {
      if (
        step.shelf === shelf &&
        shows(step, region) &&
        !ids.has(step.id) &&
        !this.#hiddenAfter(step, region)
      )
        faults.push(`lost: ${step.id} is missing, after ${step.serial} was acknowledged`)
    }
    return faults.map((fault) => `${fault} (${tenant}, ${region})`)
  }

  /** What is wrong with a tenant's changes in a backup that began after `floor` was applied. */
  faultsInBackup(tenant: string, floor: Floor, changes): string[] {
    const byId = new Map(changes.map((change) => [change.id, change]))
    const faults = byId.size === changes.length ? [] : ['mixed: an id comes twice']
    for (const { id, op, text, regions, metadata } of changes) {
      if (op === 'delete') continue
      const step = this.#sent.get(metadata.serial)
      if (step?.tenant !== tenant || step.id !== id)
        faults.push(`foreign: ${id} of change ${metadata.serial}`)
      else if (!isDeepStrictEqual([text, regions], [step.change.text, step.state.regions]))
        faults.push(`mixed: ${id} is ${JSON.stringify([text, regions])}`)
      else if (step.serial < (floor.get(id)?.serial ?? 0))
        faults.push(`lost: ${id} is at change ${step.serial}, after ${floor.get(id).serial} was acknowledged`)
    }
    for (const step of floor.values()) {
      if (
        step.state &&
        byId.get(step.id)?.op !== 'upsert' &&
        !this.#laterThan(step).some(({ state }) => !state)
      )
        faults.push(`lost: ${step.id} is missing, after ${step.serial} was acknowledged`)
    }
    return faults.map((fault) => `${fault} (${tenant}, a backup)`)
  }

  #laterThan({ tenant, id, serial }: Step) {
    return [...this.#sent.values()].filter(
      (later) => later.serial > serial && later.id === id && later.tenant === tenant,
    )
  }

  #hiddenAfter(step: Step, region: string) {
    return this.#laterThan(step).some((later) => !shows(later, region))
  }
}
