import { Command } from 'commander'
import { printable } from '../../node/system/printable.ts'
import type { AnswerResponse } from '../../shared/wire/answer.ts'
import { positiveInteger } from '../flag-values.ts'
import { metricsLine, sourceLines } from '../output/result-lines.ts'
import { addQueryFlags, edgeClientOf, type QueryFlags, requestOf } from '../query-flags.ts'

interface AskFlags extends QueryFlags {
  maxTokens?: number
  contextTokens?: number
  sourcesMax?: number
}

const GENERATOR_NOTES = {
  llm: 'written by the LLM',
  extractive: 'quoted from the sources',
  none: 'nothing relevant',
}

function printEnding(response: AnswerResponse): void {
  const { sources, generator, finishReason, metrics, explain } = response
  if (sources.length > 0) console.log(['', ...sourceLines(response)].join('\n'))
  if (explain) console.log(JSON.stringify(explain, null, 2))
  const cut = finishReason === 'length' ? ', cut short by the token limit' : ''
  console.error(`${GENERATOR_NOTES[generator]}${cut} · ${metricsLine(metrics)}`)
}

async function run(words: string[], flags: AskFlags): Promise<void> {
  const client = await edgeClientOf(flags)
  const { maxTokens, contextTokens, sourcesMax } = flags
  const question = { ...requestOf(words, flags), maxTokens, contextTokens, sourcesMax }
  if (flags.json) return console.log(JSON.stringify(await client.answer(question)))

  let ending: AnswerResponse | undefined
  let hasStreamed = false
  try {
    for await (const { event, data } of client.streamAnswer(question)) {
      if (event === 'delta') process.stdout.write(printable(data.text))
      if (event === 'done') ending = data
      hasStreamed ||= event === 'delta'
    }
  } finally {
    // Ends the line, so that an error does not run on from half an answer.
    if (hasStreamed) console.log()
  }
  if (ending && !hasStreamed) console.log(printable(ending.answer))
  if (ending) printEnding(ending)
}

export function command(): Command {
  const ask = new Command('ask')
    .description('answer a question from the documents, with citations')
    .argument('<text...>', 'the question')
    .option('--max-tokens <number>', 'the longest answer', positiveInteger)
    .option(
      '--context-tokens <number>',
      "the size of the prompt's sources (default: by the question)",
      positiveInteger,
    )
    .option('--sources-max <number>', 'the most sources', positiveInteger)
  return addQueryFlags(ask).action(run)
}
