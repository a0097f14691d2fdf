import { createWriteStream } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { Command } from 'commander'
import { NearsideError } from '../../shared/errors.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { checkBackup, readBackup } from '../admin/backup-file.ts'
import { type RestoreReport, restore } from '../admin/restore.ts'
import { counted } from '../ingesting/ingest-report.ts'
import { printable } from '../printable.ts'
import { startProgress } from '../progress.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

function print({ tenants, applied, unchanged, stale, rejected, rejections }: RestoreReport): void {
  for (const { tenant, id, error } of rejections)
    console.error(printable(`${tenant}: ${id}: ${error?.detail}`))
  const counts = `${applied} applied, ${unchanged} unchanged, ${stale} older than what is stored, ${rejected} rejected`
  console.log(`Restored ${counted(tenants.length, 'tenant')}: ${counts}.`)
}

async function importFile(path: string, name: string, flags: TargetOptions): Promise<void> {
  const admin = await AdminClient.open(flags)
  const { tenants, documents, deletes } = await checkBackup(path, name)
  if (flags.tenant !== undefined && !tenants.includes(flags.tenant)) {
    throw new NearsideError('not_found', `${name} holds no tenant "${flags.tenant}".`)
  }
  const progress = startProgress('Restoring', documents + deletes, 'changes')
  let done = 0
  const report = await restore(admin, readBackup(path, name), flags.tenant, () =>
    progress.update(++done),
  ).finally(progress.stop)
  if (flags.json) console.log(JSON.stringify(report))
  else print(report)
  if (report.rejected > 0) process.exitCode = 1
}

async function run(file: string | undefined, flags: TargetOptions): Promise<void> {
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
    .description('restore a backup; a newer stored version of a document is kept')
    .argument('[file]', 'what `nearside export` wrote (default: standard input)')
    .option('--tenant <name>', 'only this tenant')
  return addRemoteOptions(importCommand).action(run)
}
