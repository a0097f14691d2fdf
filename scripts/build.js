// Builds `dist/`: the WASM kernels, the Node code and the Worker bundles. Each step is skipped
// when the hash of its inputs is the one that it was last built from.
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

const NODE_FOLDERS = ['shared', 'ingest', 'aggregator', 'cli']
const BUILD_INPUTS = ['scripts/build.js', 'package-lock.json'].filter((file) => existsSync(file))

function filesUnder(...folders) {
  return folders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort()
}

async function step(name, inputs, build) {
  const hash = createHash('sha256')
  for (const file of [...BUILD_INPUTS, ...inputs]) hash.update(file).update(readFileSync(file))
  const digest = hash.digest('hex')
  const stamp = `dist/.stamps/${name}`
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return
  console.error(`Building ${name}`)
  rmSync(stamp, { force: true })
  await build()
  mkdirSync(dirname(stamp), { recursive: true })
  writeFileSync(stamp, digest)
}

function runTool(script, args) {
  execFileSync(process.execPath, [`node_modules/${script}`, ...args], { stdio: ['ignore', 2, 2] })
}

/** `shared/NAME/assembly/index.ts` becomes `dist/wasm/NAME.wasm`, with the `asconfig.json` beside it. */
async function buildKernels() {
  for (const entry of filesUnder('shared').filter((file) => file.endsWith('/assembly/index.ts'))) {
    const folder = dirname(entry)
    const name = basename(dirname(folder))
    await step(`${name}.wasm`, filesUnder(folder), () => {
      const config = join(folder, 'asconfig.json')
      runTool('assemblyscript/bin/asc.js', [entry, '--config', config, '-o', `dist/wasm/${name}.wasm`])
    })
  }
}

function buildNodeCode() {
  for (const folder of NODE_FOLDERS) rmSync(`dist/${folder}`, { recursive: true, force: true })
  runTool('typescript/bin/tsc', ['-p', 'tsconfig.build.json'])
  if (existsSync('dist/cli/main.js')) chmodSync('dist/cli/main.js', 0o755)
}

/** `worker/entries/NAME.ts` becomes `dist/worker/NAME/index.js`, with its WASM modules beside it. */
async function buildWorkers() {
  const { build } = await import('esbuild')
  rmSync('dist/worker', { recursive: true, force: true })
  for (const entry of filesUnder('worker/entries')) {
    await build({
      entryPoints: [entry],
      outfile: `dist/worker/${basename(entry, '.ts')}/index.js`,
      bundle: true,
      format: 'esm',
      target: 'es2024',
      conditions: ['workerd', 'worker', 'browser'],
      external: ['cloudflare:*'],
      loader: { '.wasm': 'copy', '.html': 'text' },
      assetNames: '[name]',
      logLevel: 'warning',
    })
  }
}

await buildKernels()
await step('node', filesUnder(...NODE_FOLDERS), buildNodeCode)
await step('worker', filesUnder('shared', 'worker'), buildWorkers)
