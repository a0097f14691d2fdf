import { createWriteStream, existsSync } from 'node:fs'
import { rename, rm } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { PassThrough, type Writable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { createGzip } from 'node:zlib'
import { Command } from 'commander'
import { printable } from '../../node/system/printable.ts'
import { counted } from '../../ops/sync/ingest-report.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { type BackupSummary, checkBackup, fileLines } from '../admin/backup-file.ts'
import { damageLines } from '../output/damage-lines.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

const SENT = 'What ingest sent'

async function* copiedTo(output: Writable, lines: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const line of lines) {
    await new Promise((resolve) => output.write(`${line}\n`, resolve))
    yield line
  }
}

async function* terminated(lines: AsyncIterable<string>): AsyncGenerator<string> {
  for await (const line of lines) yield `${line}\n`
}

/** An earlier backup of the same name is replaced only by a complete one. */
async function save(lines: AsyncIterable<string>, file: string): Promise<BackupSummary & { file: string }> {
  const draft = join(dirname(file), `.${process.pid}.${basename(file)}`)
  try {
    const packer = /\.gz$/i.test(file) ? createGzip() : new PassThrough()
    await pipeline(terminated(lines), packer, createWriteStream(draft, { mode: 0o600, flush: true }))
    const summary = await checkBackup(fileLines(draft), SENT)
    const spares = summary.missing.length > 0 && existsSync(file)
    const target = spares ? join(dirname(file), `incomplete-${basename(file)}`) : file
    await rename(draft, target)
    return { file: target, ...summary }
  } finally {
    await rm(draft, { force: true })
  }
}

function conclude({ missing }: BackupSummary): void {
  process.exitCode = missing.length === 0 ? 0 : 1
  if (missing.length === 0) return
  console.error(
    printable(['nearside: The backup is incomplete. It lacks:', ...damageLines(missing)].join('\n')),
  )
}

async function run(name: string | undefined, flags: TargetOptions): Promise<void> {
  const admin = await AdminClient.open(flags)
  const lines = await admin.export(flags.tenant)
  if (name === undefined || name === '-') {
    // Until the last line is out, so that a reader that stops early does not pass for a backup.
    process.exitCode = 1
    return conclude(await checkBackup(copiedTo(process.stdout, lines), SENT))
  }

  const saved = await save(lines, name)
  const { file, documents, deletes, missing } = saved
  const tenants = saved.tenants.map(({ tenant }) => tenant)
  const counts = `${counted(documents, 'document')} and ${counted(deletes, 'delete')}`
  const spared = file === name ? '' : ` The earlier ${name} is untouched.`
  console.log(
    flags.json
      ? JSON.stringify({ file, tenants, documents, deletes, missing })
      : `${file} holds ${counts} of ${counted(tenants.length, 'tenant')}.${spared}`,
  )
  conclude(saved)
}

export function command(): Command {
  const exportCommand = new Command('export')
    .description('back up every tenant: settings, documents, versions and deletes')
    .argument('[file]', 'JSON lines, gzipped if the name ends in .gz (default: standard output)')
    .option('--tenant <name>', 'only this tenant')
  return addRemoteOptions(exportCommand).action(run)
}
