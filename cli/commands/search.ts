import { Command } from 'commander'
import { excerptOf, linkOf, metricsLine, placeOf } from '../output/result-lines.ts'
import { addQueryFlags, edgeClientOf, type QueryFlags, requestOf } from '../query-flags.ts'

async function run(words: string[], flags: QueryFlags): Promise<void> {
  const client = await edgeClientOf(flags)
  const response = await client.search(requestOf(words, flags))
  if (flags.json) return console.log(JSON.stringify(response))

  for (const [index, candidate] of response.candidates.entries()) {
    console.log(`${index + 1}. ${placeOf(candidate)} (${candidate.score.toFixed(3)})`)
    console.log(`   ${linkOf(candidate)}\n   ${excerptOf(candidate)}\n`)
  }
  // A vector search has no threshold, so unless it is filtered it finds nothing only where there is nothing.
  const hint =
    flags.filter || flags.mode === 'keyword' ? '' : ' Does the --tenant have documents in this region?'
  if (response.candidates.length === 0) console.log(`No results.${hint}`)
  if (response.explain) console.log(JSON.stringify(response.explain, null, 2))
  console.error(metricsLine(response.metrics))
}

export function command(): Command {
  const search = new Command('search')
    .description('find the passages that best match some text')
    .argument('<text...>', 'what to look for')
    .option('--rerank', 'order the passages with the cross-encoder')
  return addQueryFlags(search).action(run)
}
