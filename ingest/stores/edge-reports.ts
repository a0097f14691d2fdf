import {
  type EdgeReport,
  edgeReportSchema,
  edgeReportSubject,
  edgeReportsStream,
} from '../../shared/wire/edge-report.ts'
import type { Core } from './core.ts'

export interface StoredReport extends Omit<EdgeReport, 'serving' | 'loading'> {
  serving: ReadonlySet<string>
  loading: ReadonlySet<string>
  id: string
  region: string
  atMs: number
}

function reportIn(text: string): EdgeReport | undefined {
  try {
    return edgeReportSchema.parse(JSON.parse(text))
  } catch {
    // Edges write these, and one that writes nonsense must not hide the others.
    return undefined
  }
}

/** The last report of each edge that has been heard from within a day. */
export async function readEdgeReports(core: Core): Promise<StoredReport[]> {
  const reports = new Map<string, StoredReport>()
  for (const region of core.regions) {
    for (const message of await core
      .region(region)
      .all(edgeReportsStream(region), edgeReportSubject(region, '*'))) {
      const report = reportIn(message.string())
      const id = message.subject.split('.')[3]
      if (report === undefined) continue
      const [serving, loading] = [new Set(report.serving), new Set(report.loading)]
      reports.set(message.subject, { ...report, serving, loading, id, region, atMs: message.time.getTime() })
    }
  }
  return [...reports.entries()].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, report]) => report)
}

/** Ids of the generations that some edge serves or is loading, be it awake, asleep or cut off. */
export async function servedGenerations(core: Core): Promise<Set<string>> {
  return new Set((await readEdgeReports(core)).flatMap(({ serving, loading }) => [...serving, ...loading]))
}
