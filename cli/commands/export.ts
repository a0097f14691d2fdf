import { createWriteStream } from 'node:fs'
import { rename, rm } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { PassThrough, Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import type { ReadableStream } from 'node:stream/web'
import { createGzip } from 'node:zlib'
import { Command } from 'commander'
import { connectionError } from '../../shared/client/transport.ts'
import { AdminClient } from '../admin/admin-client.ts'
import { checkBackup } from '../admin/backup-file.ts'
import { counted } from '../ingesting/ingest-report.ts'
import { addRemoteOptions, type TargetOptions } from '../target.ts'

async function* bytesOf(response: Response): AsyncGenerator<Uint8Array> {
  try {
    yield* Readable.fromWeb(response.body as ReadableStream)
  } catch (error) {
    throw connectionError(error, "The backup broke off, and ingest's log says why", undefined)
  }
}

async function run(file: string | undefined, flags: TargetOptions): Promise<void> {
  const admin = await AdminClient.open(flags)
  const bytes = bytesOf(await admin.export(flags.tenant))
  if (file === undefined || file === '-') return pipeline(bytes, process.stdout, { end: false })

  // An earlier backup of the same name is replaced only by a whole one.
  const draft = join(dirname(file), `.${process.pid}.${basename(file)}`)
  try {
    const packer = /\.gz$/i.test(file) ? createGzip() : new PassThrough()
    await pipeline(bytes, packer, createWriteStream(draft, { mode: 0o600, flush: true }))
    const summary = await checkBackup(draft, 'What ingest sent')
    await rename(draft, file)
    const counts = `${counted(summary.documents, 'document')} and ${counted(summary.deletes, 'delete')}`
    console.log(
      flags.json
        ? JSON.stringify({ file, ...summary })
        : `${file} holds ${counts} of ${counted(summary.tenants.length, 'tenant')}.`,
    )
  } finally {
    await rm(draft, { force: true })
  }
}

export function command(): Command {
  const exportCommand = new Command('export')
    .description('back up every tenant: settings, documents, versions and deletes')
    .argument('[file]', 'JSON lines, gzipped if the name ends in .gz (default: standard output)')
    .option('--tenant <name>', 'only this tenant')
  return addRemoteOptions(exportCommand).action(run)
}
