import { z } from 'zod'

/** An edge that is awake reports at least this often. */
export const REPORT_EVERY_MS = 10_000

/** What an edge tells the core about itself. It names no tenant, and holds nothing of any document. */
export const edgeReportSchema = z.object({
  name: z.string(),
  /** Whether it has stopped reporting on purpose, until its next request. */
  asleep: z.boolean(),
  /** Ids of the generations that it searches. The core keeps writing to each. */
  serving: z.array(z.string()),
  /** Ids of those that it is about to switch to. */
  loading: z.array(z.string()),
  /** Fingerprints of the models that tenants use and that it was not deployed with. */
  missingModels: z.array(z.string()),
  aggregators: z.array(z.object({ url: z.string(), fault: z.string().nullable() })),
})

export type EdgeReport = z.output<typeof edgeReportSchema>

export function edgeReportsStream(region: string): string {
  return `NEARSIDE_EDGES_${region}`
}

export function edgeReportSubject(region: string, edgeId: string): string {
  return `nearside.edge.${region}.${edgeId}`
}
