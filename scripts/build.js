// Builds `dist/`: the WASM kernels, the Node code, the playground and the Worker bundles. Each step is
// skipped when the hash of its inputs is the one that it was last built from.
import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { chmodSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import { WORKER_BUNDLING } from './worker-bundling.js'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

const NODE_FOLDERS = ['shared', 'documents', 'node', 'ingest', 'aggregator', 'ops', 'cli']
const BUILD_INPUTS = ['scripts/build.js', 'scripts/worker-bundling.js', 'package-lock.json'].filter((file) =>
  existsSync(file),
)

/** With forward slashes on every system. */
function filesUnder(...folders) {
  return folders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).replaceAll(sep, '/'))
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

/** `web/playground/` becomes one page, `dist/playground/index.html`, which the Workers bundle. */
async function buildPlayground() {
  const { build } = await import('esbuild')
  let page = readFileSync('web/playground/index.html', 'utf8')
  for (const [entry, tag, inlined] of [
    [
      'main.ts',
      '<script type="module" src="main.ts"></script>',
      (js) => `<script type="module">${js}</script>`,
    ],
    ['style.css', '<link rel="stylesheet" href="style.css">', (css) => `<style>${css}</style>`],
  ]) {
    const options = { bundle: true, minify: true, write: false, format: 'esm', target: 'es2022' }
    const { outputFiles } = await build({ entryPoints: [`web/playground/${entry}`], ...options })
    page = page.replace(tag, () => inlined(outputFiles[0].text))
  }
  mkdirSync('dist/playground', { recursive: true })
  writeFileSync('dist/playground/index.html', page)
}

/**
 * `web/widget/` becomes two scripts in `dist/web/widget/`, of which the first loads the second when it is needed.
 * The Workers bundle the `.txt` copies.
 */
async function buildWidget() {
  const { build } = await import('esbuild')
  const options = { bundle: true, minify: true, write: false, format: 'esm', target: 'es2022' }
  const bundled = async (entry, more) =>
    (await build({ entryPoints: [entry], ...options, ...more })).outputFiles[0].text
  const plugin = {
    name: 'widget',
    setup({ onLoad, onResolve }) {
      onLoad({ filter: /\.css$/ }, async ({ path }) => ({ contents: await bundled(path), loader: 'text' }))
      onResolve({ filter: /^\.\/widget-ask\.ts$/ }, () => ({ path: './widget-ask.js', external: true }))
    },
  }
  rmSync('dist/web', { recursive: true, force: true })
  runTool('typescript/bin/tsc', ['-p', 'web/tsconfig.build.json'])
  for (const name of ['widget', 'widget-ask']) {
    const script = await bundled(`web/widget/${name}.ts`, { plugins: [plugin] })
    for (const extension of ['js', 'txt']) writeFileSync(`dist/web/widget/${name}.${extension}`, script)
  }
}

/** `worker/entries/NAME.ts` becomes `dist/worker/NAME/index.js`, with its WASM modules beside it. */
async function buildWorkers() {
  const { build } = await import('esbuild')
  rmSync('dist/worker', { recursive: true, force: true })
  for (const entry of filesUnder('worker/entries')) {
    await build({
      entryPoints: [entry],
      outfile: `dist/worker/${basename(entry, '.ts')}/index.js`,
      ...WORKER_BUNDLING,
      assetNames: '[name]',
      // The script's text stays in the isolate's heap. Names are kept, for stack traces.
      minifyWhitespace: true,
      lineLimit: 500,
      legalComments: 'external',
    })
  }
}

// `wrangler.toml` names this folder, and wrangler refuses one that is missing.
mkdirSync('dist/assets', { recursive: true })
await buildKernels()
await step('node', filesUnder(...NODE_FOLDERS), buildNodeCode)
await step('playground', filesUnder('shared', 'web'), buildPlayground)
await step('widget', filesUnder('shared', 'web'), buildWidget)
await step('worker', filesUnder('shared', 'worker', 'web'), buildWorkers)
