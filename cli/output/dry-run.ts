import { printable } from '../../node/system/printable.ts'
import { type IngestOptions, ingestPaths } from '../../ops/sync/ingest-paths.ts'
import { counted, type IngestReport, summaryLine } from '../../ops/sync/ingest-report.ts'
import type { Change } from '../../shared/wire/changes.ts'

function describe(change: Change): string {
  if (change.op === 'delete') return `delete ${change.id}`
  const title = change.title === undefined ? '' : ` "${change.title}"`
  return `write  ${change.id}${title} (${counted(change.text.length, 'character')})`
}

/** Prints each change as it is read. As JSON, it is the usual report with `changes` added, written piece by piece. */
export async function printDryRun(options: IngestOptions, asJson: boolean): Promise<IngestReport> {
  const opening = '{"changes":[\n'
  let changeCount = 0
  const report = await ingestPaths({
    ...options,
    dryRun(change) {
      if (asJson) process.stdout.write((changeCount === 0 ? opening : ',\n') + JSON.stringify(change))
      else console.log(printable(describe(change)))
      changeCount += 1
    },
  })
  if (asJson) console.log(`${changeCount === 0 ? opening : '\n'}],${JSON.stringify(report).slice(1)}`)
  else console.log(`${summaryLine(report)} This was a dry run: nothing changed.`)
  return report
}
