import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { packagePath } from '../../node/system/package-path.ts'

/** Runs `wrangler deploy --dry-run` in `folder`. What it would upload, and its log, go under `scratch`. */
export async function dryRun(folder: string, scratch: string, ...flags: string[]) {
  const uploaded = join(scratch, 'uploaded')
  const wrangler = packagePath('node_modules/wrangler/wrangler-dist/cli.js')
  // Hiding the banner also skips the check for a newer wrangler.
  const quiet = {
    WRANGLER_SEND_METRICS: 'false',
    WRANGLER_SEND_ERROR_REPORTS: 'false',
    WRANGLER_HIDE_BANNER: 'true',
  }
  const env = { ...process.env, ...quiet, WRANGLER_LOG_PATH: join(scratch, 'logs'), NO_COLOR: '1' }
  const command = [wrangler, 'deploy', '--dry-run', '--outdir', uploaded, ...flags]
  const { stdout, stderr } = await promisify(execFile)(process.execPath, command, { cwd: folder, env })
  return { uploaded, said: stdout + stderr }
}
