// Installs and builds whatever is missing. It runs before any dependency exists, so it imports none.
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('..', import.meta.url))
const modifiedAtMs = (path) => statSync(`${root}${path}`, { throwIfNoEntry: false })?.mtimeMs ?? 0

function run(command, args, options) {
  // Standard output belongs to the command that follows, such as `nearside dev --json`.
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2], ...options })
  if (error) throw error
  if (status !== 0) process.exit(status ?? 1)
}

if (modifiedAtMs('node_modules/.package-lock.json') < modifiedAtMs('package-lock.json')) {
  // On Windows npm is a batch file, which only a shell can run.
  run('npm ci --include=dev --ignore-scripts', [], { shell: true })
}
run(process.execPath, ['scripts/build.js'])
