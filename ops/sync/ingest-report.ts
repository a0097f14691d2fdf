import type { Refusal, Skip } from '../../documents/sources/listing.ts'
import { printable } from '../../node/system/printable.ts'

/** A file of a million bad lines must not fill the memory or the screen. All are counted. */
const NOTICES_KEPT_MAX = 1000
const WARNINGS_PER_FILE_MAX = 10
const REFUSALS_PRINTED_MAX = 50
const EXAMPLES_PRINTED_MAX = 3

export interface Notice {
  path: string
  /** The record, such as "line 7". */
  place?: string
  reason: string
}

/** What `nearside ingest --json` prints. */
export class IngestReport {
  files = 0
  documents = 0
  applied = 0
  unchanged = 0
  stale = 0
  deleted = 0
  refusedCount = 0
  skippedCount = 0
  readonly refused: Notice[] = []
  readonly skipped: Notice[] = []
  /** Files that were ingested, but in part or in doubt. */
  readonly warnings: Notice[] = []
  /** Paths that were kept in some regions although this run named none. */
  readonly confined: { path: string; regions: readonly string[] }[] = []
  /** Ids that another source had written, and that `--replace` took over. */
  readonly replaced: string[] = []
  /** A command that would make these documents easier to find. */
  advice: string | undefined
  /** Absent when nothing was sent. */
  writeToken: string | undefined

  note({ kind, path, reason, ...rest }: Omit<Refusal, 'scope'> | Skip): void {
    this[`${kind}Count`] += 1
    if (this[kind].length >= NOTICES_KEPT_MAX) return
    this[kind].push({ path, place: 'place' in rest ? rest.place : undefined, reason })
  }

  /** A warning is kept where a file first gives it. */
  warn({ path, place }: Omit<Notice, 'reason'>, reason: string): void {
    const own = this.warnings.slice(-WARNINGS_PER_FILE_MAX).filter((warning) => warning.path === path)
    if (own.length === WARNINGS_PER_FILE_MAX || this.warnings.length >= NOTICES_KEPT_MAX) return
    if (!own.some((warning) => warning.reason === reason)) this.warnings.push({ path, place, reason })
  }
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`
}

function examples(names: string[]): string {
  const more = names.length - EXAMPLES_PRINTED_MAX
  return names.slice(0, EXAMPLES_PRINTED_MAX).join(', ') + (more > 0 ? ` and ${more} more` : '')
}

export function noticeLine(verb: string, { path, place, reason }: Notice): string {
  return `${verb} ${path}${place ? `, ${place}` : ''}: ${reason}${/[.?]$/.test(reason) ? '' : '.'}`
}

/** What was skipped, replaced and refused, for standard error. */
export function noticeLines(report: IngestReport): string[] {
  const pathsByReason = new Map<string, string[]>()
  for (const { path, reason } of report.skipped)
    pathsByReason.set(reason, [...(pathsByReason.get(reason) ?? []), path])
  const lines = [...pathsByReason].map(([reason, paths]) => `Skipped ${examples(paths)}: ${reason}.`)
  lines.push(...report.warnings.map((warning) => noticeLine('Check', warning)))
  lines.push(
    ...report.confined
      .slice(0, REFUSALS_PRINTED_MAX)
      .map(
        ({ path, regions }) => `Kept ${path} in ${regions.join(', ')}, as before. --regions changes that.`,
      ),
  )
  if (report.replaced.length > 0) lines.push(`Replaced another source's ${examples(report.replaced)}.`)
  lines.push(
    ...report.refused.slice(0, REFUSALS_PRINTED_MAX).map((refusal) => noticeLine('Refused', refusal)),
  )
  const unprinted = report.refusedCount - REFUSALS_PRINTED_MAX
  if (unprinted > 0) lines.push(`Refused ${unprinted} more; --json lists the first ${NOTICES_KEPT_MAX}.`)
  if (report.advice) lines.push(report.advice)
  return lines.map(printable)
}

export function summaryLine(report: IngestReport): string {
  const { applied, unchanged, stale, deleted, refusedCount } = report
  const counts = {
    written: applied,
    unchanged,
    'older than the stored version': stale,
    deleted,
    refused: refusedCount,
  }
  const outcomes = Object.entries(counts).flatMap(([label, count]) =>
    count > 0 ? [`${count} ${label}`] : [],
  )
  const read = `${counted(report.documents, 'document')} in ${counted(report.files, 'file')}`
  return outcomes.length > 0 ? `${read}: ${outcomes.join(', ')}.` : `${read}.`
}
