import type { Report } from '../report/report.ts'
import type { Rig } from '../rig/rig.ts'
import type { Traffic } from '../traffic.ts'

export interface Scenario {
  /** Heads its chart. */
  title: string
  run(rig: Rig, traffic: Traffic, report: Report): Promise<void>
}
