// Installs the package as users do, from `npm pack`'s tarball and from a git URL, and does the main job with each,
// outside the checkout. The git URL gives the last commit. `node scripts/check-package.js [tarball] [git]`
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { zipSync } from 'fflate'

const root = fileURLToPath(new URL('..', import.meta.url))
const QUESTION = 'How often should I oil a chain?'
const PROGRAM = `
  import { NearsideClient } from 'nearside'
  import 'nearside/widget'
  import { Shard } from 'nearside/shard'
  import { loadShardKernel } from 'nearside/shard/node'
  const [edgeUrl, token, query] = process.argv.slice(1)
  Shard.create(loadShardKernel(), { name: 'any', fingerprint: '0', pooling: 'mean', dimension: 8 }).dispose()
  console.log((await new NearsideClient({ edgeUrl, token }).answer({ query, budgetMs: 60_000 })).answer)`

const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 2] })

const SOURCES = {
  tarball: (folder) =>
    join(folder, run(root, 'npm', 'pack', '--silent', '--pack-destination', folder).trim()),
  git: () => `git+${pathToFileURL(root)}#${run(root, 'git', 'rev-parse', 'HEAD').trim()}`,
}

/** Runs a command that prints its addresses and then serves, until `use` is done with them. */
async function whileServing(cwd, program, args, use) {
  const child = spawn(program, [...args, '--port', '0', '--json'], { cwd, stdio: ['ignore', 'pipe', 2] })
  const exited = once(child, 'exit')
  try {
    const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited])
    await use(JSON.parse(line))
  } finally {
    child.kill('SIGINT')
  }
  assert.deepEqual(await exited, [0, null])
}

async function check(folder, source) {
  mkdirSync(join(folder, 'docs'))
  writeFileSync(join(folder, 'docs', 'bikes.md'), '# Chains\n\nOil a bicycle chain every month.\n')
  const word = '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
  const body = '<w:body><w:p><w:r><w:t>Pump the tyres.</w:t></w:r></w:p></w:body></w:document>'
  writeFileSync(join(folder, 'a.docx'), zipSync({ 'word/document.xml': Buffer.from(word + body) }))
  writeFileSync(join(folder, 'package.json'), '{"private":true}')
  run(folder, 'npm', 'install', '--no-audit', '--no-fund', source)
  const nearside = join(folder, 'node_modules', '.bin', 'nearside')
  const askWithClient = (edgeUrl, token) =>
    run(folder, process.execPath, '--input-type=module', '-e', PROGRAM, edgeUrl, token, QUESTION)

  await whileServing(folder, nearside, ['dev', 'docs'], ({ edges, token }) => {
    assert.match(run(folder, nearside, 'ask', QUESTION), /every month.*\[1\].*bikes\.md/s)
    assert.match(run(folder, nearside, 'ingest', 'a.docx', '--dry-run', '--json'), /Pump the tyres/)
    assert.match(askWithClient(edges.apac, token), /every month/)
  })
  run(folder, nearside, 'build', 'docs', '--out', 'site', '--public')
  await whileServing(folder, nearside, ['preview', 'site'], ({ url }) =>
    assert.match(askWithClient(url, ''), /every month/),
  )
}

for (const kind of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOURCES)) {
  const folder = mkdtempSync(join(tmpdir(), 'nearside-package-'))
  try {
    await check(folder, SOURCES[kind](folder))
    console.log(`Installed from the ${kind}, it works.`)
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}
