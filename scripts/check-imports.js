// Enforces the layout in docs/architecture.md.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { posix, sep } from 'node:path'

const TIERS = ['shared', 'documents', 'node', 'ingest', 'aggregator', 'ops']
const PRODUCT = [...TIERS, 'worker', 'web', 'cli']
const FOR_TESTS = {
  may: [...PRODUCT, 'test/harness', 'test/fixtures', 'scripts', 'dist', 'node_modules'],
  isTest: true,
}

/** What each folder may import besides itself, and the platform whose API it may use. */
const RULES = {
  shared: { may: [] },
  worker: { may: ['shared', 'dist'], platform: 'workers' },
  web: { may: ['shared'] },
  documents: { may: ['shared'], platform: 'node' },
  node: { may: ['shared'], platform: 'node' },
  ingest: { may: ['shared', 'documents', 'node'], platform: 'node' },
  aggregator: { may: ['shared', 'documents', 'node'], platform: 'node' },
  ops: { may: TIERS, platform: 'node' },
  cli: { may: TIERS, platform: 'node' },
  test: FOR_TESTS,
  bench: FOR_TESTS,
  loadtest: FOR_TESTS,
}
const IMPORT = /(?:^(?:import|export)\s[^'`;=]*?\bfrom\s+|^import\s+|\bimport\()'([^']+)'/gm

const { name: self, dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

function importsUnder(folder) {
  return readdirSync(folder, { recursive: true })
    .map((name) => posix.join(folder, name.replaceAll(sep, '/')))
    .filter((file) => /\.[jt]s$/.test(file) && !/\/(fixtures|assembly)\//.test(file))
    .flatMap((file) =>
      [...readFileSync(file, 'utf8').matchAll(IMPORT)].map(([statement, specifier]) => ({
        file,
        specifier,
        target: specifier.startsWith('.') ? posix.join(posix.dirname(file), specifier) : undefined,
        isErased: statement.startsWith('import type'),
      })),
    )
}

function objectionToFile(folder, { may, isTest }, { file, target }) {
  const own = file.startsWith('test/harness/') ? [] : [folder]
  if (![...own, ...may].some((allowed) => target.startsWith(`${allowed}/`))) return 'it is out of bounds'
  if (!target.startsWith('dist/')) return existsSync(target) ? undefined : 'there is no such file'
  return isTest || !/\.[jt]s$/.test(target) ? undefined : 'only assets may come from dist/'
}

function objectionToPackage({ platform, isTest }, { file, specifier, isErased }) {
  if (isBuiltin(specifier)) return isTest || platform === 'node' ? undefined : 'Node APIs are out of bounds'
  if (specifier.startsWith('cloudflare:'))
    return isTest || platform === 'workers' ? undefined : 'Workers APIs are out of bounds'
  const [name] = specifier.match(/^(?:@[^/]+\/)?[^/]+/)
  if (name === 'k6' && file.startsWith('loadtest/k6/')) return undefined
  const installed = isTest || isErased ? { ...dependencies, ...devDependencies, [self]: '' } : dependencies
  return name in installed || `@types/${name}` in installed ? undefined : `${name} is not a dependency`
}

/** A second-level folder, or a file that stands beside such folders. */
const partOf = (file) => file.split('/').slice(0, 2).join('/')

/** One line for each import that closes a cycle of parts. */
function cyclesAmong(imports) {
  const edges = new Map()
  for (const { file, target } of imports) {
    if (target === undefined || partOf(target) === partOf(file)) continue
    edges.set(partOf(file), (edges.get(partOf(file)) ?? new Map()).set(partOf(target), `${file} → ${target}`))
  }
  const cycles = []
  const done = new Set()
  const visit = (part, path) => {
    const at = path.findIndex((step) => step.part === part)
    if (at !== -1) cycles.push(['A cycle:', ...path.slice(at).map(({ by }) => by)].join('\n  '))
    if (at !== -1 || done.has(part)) return
    for (const [next, by] of edges.get(part) ?? []) visit(next, [...path, { part, by }])
    done.add(part)
  }
  for (const part of edges.keys()) visit(part, [])
  return cycles
}

const failures = Object.entries(RULES).flatMap(([folder, rule]) => {
  const imports = importsUnder(folder)
  const objections = imports.flatMap((one) => {
    const reason = one.target ? objectionToFile(folder, rule, one) : objectionToPackage(rule, one)
    return reason ? `${one.file} imports '${one.specifier}': ${reason}` : []
  })
  return rule.isTest ? objections : [...objections, ...cyclesAmong(imports)]
})
for (const failure of failures) console.error(failure)
process.exit(failures.length === 0 ? 0 : 1)
