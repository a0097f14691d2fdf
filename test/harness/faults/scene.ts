import { setTimeout as sleep } from 'node:timers/promises'
import type { Service } from '../fleet.ts'
import type { Rig } from './rig.ts'
import type { Traffic } from './traffic.ts'

/** What a fault works on. It takes its choices from `random`, and resolves once it is undone. */
export interface Scene {
  rig: Rig
  traffic: Traffic
  random: () => number
}

const busy = new WeakMap<object, Promise<unknown>>()

/** Faults may overlap, but not on one target. */
export function alone(target: object, fault: () => Promise<unknown>) {
  busy.set(target, (busy.get(target) ?? Promise.resolve()).then(fault))
  return busy.get(target)
}

export function crash(
  service: Service,
  downMs: number,
  meanwhile = () => {},
  signal: NodeJS.Signals = 'SIGKILL',
) {
  return alone(service, async () => {
    await service.stop(signal)
    await sleep(downMs)
    meanwhile()
    await service.start()
  })
}
