// Installs and builds whatever is missing. It runs before any dependency exists, so it imports none.
import { spawnSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('..', import.meta.url))
const modifiedAtMs = (path) => statSync(`${root}${path}`, { throwIfNoEntry: false })?.mtimeMs ?? 0

function run(command, args) {
  // Standard output belongs to the command that follows, such as `nearside dev --json`.
  const { status } = spawnSync(command, args, { cwd: root, stdio: ['ignore', 2, 2] })
  if (status !== 0) process.exit(status ?? 1)
}

if (modifiedAtMs('node_modules/.package-lock.json') < modifiedAtMs('package-lock.json')) {
  run('npm', ['ci', '--include=dev', '--ignore-scripts'])
}
run(process.execPath, ['scripts/build.js'])
