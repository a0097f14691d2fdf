// `npm run bench [-- SUITE… --quick]`. Each file in `suites/` exports `run`, which prints its tables.
import { readdirSync } from 'node:fs'
import { basename } from 'node:path'
import { parseArgs } from 'node:util'

export interface BenchOptions {
  /** The folder that holds `wiki-75k` and the other collections. */
  collections: string
  /** Smaller inputs and fewer rounds: checks that a suite runs, and proves no figure. */
  quick: boolean
}

/** All of them would take well over an hour. */
const USUAL_SUITES = ['vector-search', 'inference', 'hybrid-search', 'freshness', 'edge-memory']

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    collections: { type: 'string', default: '../shared/data' },
    quick: { type: 'boolean', default: false },
  },
})

const suites = readdirSync(new URL('suites', import.meta.url)).map((file) => basename(file, '.ts'))
const unknown = positionals.filter((name) => !suites.includes(name))
if (unknown.length > 0) {
  console.error(`There is no suite ${unknown.join(', ')}. Choose from: ${suites.join(', ')}.`)
  process.exit(1)
}

for (const name of positionals.length > 0 ? positionals : USUAL_SUITES) {
  console.log(`\n## ${name}\n`)
  await (await import(`./suites/${name}.ts`)).run(values satisfies BenchOptions)
}
