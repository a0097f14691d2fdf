// Enforces the import rules in docs/architecture.md.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { dirname, join, sep } from 'node:path'

const RULES = {
  shared: { folders: ['shared'], node: false, workers: false },
  worker: { folders: ['worker', 'shared', 'dist'], node: false, workers: true },
  playground: { folders: ['playground', 'shared'], node: false, workers: false },
  aggregator: { folders: ['aggregator', 'shared'], node: true, workers: false },
  ingest: { folders: ['ingest', 'shared'], node: true, workers: false },
  cli: { folders: ['cli', 'ingest', 'aggregator', 'worker', 'shared'], node: true, workers: false },
}
const IMPORT = /(?:^(?:import|export)\s[^'`;=]*?\bfrom\s+|^import\s+|\bimport\()'([^']+)'/gm

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

function objection(rule, file, specifier) {
  if (specifier.startsWith('.')) {
    const folder = join(dirname(file), specifier).split(sep)[0]
    if (folder === 'dist' && !/\.(wasm|html)$/.test(specifier))
      return 'only WASM and HTML may come from dist/'
    return rule.folders.includes(folder) ? null : `${folder}/ is out of bounds`
  }
  if (isBuiltin(specifier)) return rule.node ? null : 'Node APIs are out of bounds'
  if (specifier.startsWith('cloudflare:')) return rule.workers ? null : 'Workers APIs are out of bounds'
  const name = specifier.match(/^(?:@[^/]+\/)?[^/]+/)[0]
  return name in dependencies || `@types/${name}` in dependencies ? null : `${name} is not a dependency`
}

let failures = 0
for (const [folder, rule] of Object.entries(RULES)) {
  const names = existsSync(folder) ? readdirSync(folder, { recursive: true }) : []
  for (const file of names.filter((name) => name.endsWith('.ts')).map((name) => join(folder, name))) {
    for (const [statement, specifier] of readFileSync(file, 'utf8').matchAll(IMPORT)) {
      const erased = statement.startsWith('import type') && !specifier.startsWith('.')
      const reason = erased && !isBuiltin(specifier) ? null : objection(rule, file, specifier)
      if (reason === null) continue
      console.error(`${file} imports '${specifier}': ${reason}`)
      failures += 1
    }
  }
}
process.exit(failures === 0 ? 0 : 1)
