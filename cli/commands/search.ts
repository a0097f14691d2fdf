import { Command } from 'commander'
import { printable } from '../../node/system/printable.ts'
import type { SearchRequest } from '../../shared/wire/search.ts'
import { commaList } from '../common-options.ts'
import { wholeNumber } from '../flag-values.ts'
import { excerptOf, linkOf, metricsLine, placeOf } from '../output/result-lines.ts'
import { addQueryFlags, edgeClientOf, type QueryFlags, requestOf } from '../query-flags.ts'

async function run(
  words: string[],
  flags: QueryFlags & Pick<SearchRequest, 'offset' | 'facets' | 'relevantOnly'>,
): Promise<void> {
  const { offset, facets, relevantOnly } = flags
  const client = await edgeClientOf(flags)
  const response = await client.search({ ...requestOf(words, flags), offset, facets, relevantOnly })
  if (flags.json) return console.log(JSON.stringify(response))

  if (response.correctedQuery) console.log(printable(`Showing results for: ${response.correctedQuery}\n`))
  for (const [index, candidate] of response.candidates.entries()) {
    console.log(`${(offset ?? 0) + index + 1}. ${placeOf(candidate)} (${candidate.score.toFixed(3)})`)
    console.log(`   ${linkOf(candidate)}\n   ${excerptOf(candidate)}\n`)
  }
  // A vector search has no threshold, so unless it is filtered it finds nothing only where there is nothing.
  const hint =
    flags.filter || offset || relevantOnly || flags.mode === 'keyword'
      ? ''
      : ' Does the --tenant have documents in this region?'
  if (response.candidates.length === 0) console.log(`No results.${hint}`)
  for (const [field, values] of Object.entries(response.facets ?? {})) {
    console.log(printable(`${field}: ${values.map(({ value, count }) => `${value} (${count})`).join(', ')}`))
  }
  if (response.explain) console.log(JSON.stringify(response.explain, null, 2))
  console.error(metricsLine(response.metrics))
}

export function command(): Command {
  const search = new Command('search')
    .description('find the passages that best match some text')
    .argument('<text...>', 'what to look for')
    .option('--offset <number>', 'skip this many results', wholeNumber)
    .option('--facets <fields>', 'count the documents with each value of these metadata fields', commaList)
    .option('--relevant-only', 'leave out passages that have little to do with the text')
    .option('--rerank', 'order the passages with the cross-encoder')
  return addQueryFlags(search).action(run)
}
