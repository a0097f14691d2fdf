import { createWriteStream } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { Command } from 'commander'
import { printable } from '../../node/system/printable.ts'
import { startProgress } from '../../node/system/progress.ts'
import { counted } from '../../ops/sync/ingest-report.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import type { Missing } from '../../shared/wire/backup.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { checkBackup, fileLines, readBackup } from '../admin/backup-file.ts'
import { type RestoreReport, restore } from '../admin/restore.ts'
import { damageLines } from '../output/damage-lines.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

interface ImportFlags extends TargetOptions {
  overwrite?: boolean
  allowMissingRegions?: boolean
}

function print(report: RestoreReport, deleted: readonly string[], missing: readonly Missing[]): void {
  const { tenants, applied, unchanged, stale, rejected, rejections } = report
  const notes = [
    ...rejections.map(({ tenant, id, error }) => `${tenant}: ${id}: ${error?.detail}`),
    ...(missing.length > 0 ? ['The backup was taken without these:', ...damageLines(missing)] : []),
    ...deleted.map(
      (tenant) =>
        `Left out ${JSON.stringify(tenant)}, which was deleted here. Name it with --tenant to restore it.`,
    ),
    ...(stale > 0
      ? ['What has been edited or deleted here is kept. With --overwrite, only a higher version is.']
      : []),
  ]
  for (const note of notes) console.error(printable(note))
  const counts = `${applied} applied, ${unchanged} unchanged, ${stale} kept as stored, ${rejected} rejected`
  console.log(`Restored ${counted(tenants.length, 'tenant')}: ${counts}.`)
}

async function importFile(path: string, name: string, flags: ImportFlags): Promise<void> {
  const { tenant: only, overwrite = false, allowMissingRegions } = flags
  const admin = await AdminClient.open(flags)
  const { origin, documents, deletes, ...backup } = await checkBackup(fileLines(path), name)
  const wanted = ({ tenant }: { tenant: string }): boolean => only === undefined || tenant === only
  const [tenants, missing] = [backup.tenants.filter(wanted), backup.missing.filter(wanted)]
  if (only !== undefined && tenants.length === 0)
    throw new NearsideError('not_found', `${name} holds no tenant "${only}".`)
  const plan = await admin.planImport({
    origin,
    tenants,
    overwrite,
    allowMissingRegions,
    restoreDeleted: only !== undefined,
  })

  const progress = startProgress('Restoring', documents + deletes, 'changes')
  let done = 0
  const report = await restore(admin, readBackup(fileLines(path), name), {
    plan,
    overwrite,
    incomplete: new Set(missing.map(({ tenant }) => tenant)),
    onChange: () => progress.update(++done),
  }).finally(progress.stop)
  if (flags.json) console.log(JSON.stringify({ ...report, deletedTenants: plan.deleted, missing }))
  else print(report, plan.deleted, missing)
  if (report.rejected > 0) process.exitCode = 1
}

async function run(file: string | undefined, flags: ImportFlags): Promise<void> {
  if (file !== undefined && file !== '-') return importFile(file, file, flags)
  if (process.stdin.isTTY) throw new NearsideError('invalid_request', 'Name the backup, or pipe it in.')
  // It is read twice, first to check it.
  const folder = await mkdtemp(join(tmpdir(), 'nearside-'))
  try {
    await pipeline(process.stdin, createWriteStream(join(folder, 'backup')))
    await importFile(join(folder, 'backup'), 'The input', flags)
  } finally {
    await rm(folder, { recursive: true, force: true })
  }
}

export function command(): Command {
  const importCommand = new Command('import')
    .description('restore what is missing from a backup; stored edits, deletes and settings are kept')
    .argument('[file]', 'what `nearside export` wrote (default: standard input)')
    .option('--tenant <name>', 'only this tenant, even if it has been deleted')
    .option(
      '--overwrite',
      'go back to the backup: its settings, and its documents unless a higher version is stored',
    )
    .option('--allow-missing-regions', 'store documents for regions that this fleet lacks')
  return addRemoteOptions(importCommand).action(run)
}
