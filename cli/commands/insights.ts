import { createInterface } from 'node:readline'
import { Command } from 'commander'
import { FileBytes } from '../../documents/formats/file-bytes.ts'
import { FileText } from '../../documents/formats/file-text.ts'
import { printable } from '../../node/system/printable.ts'
import { type Counted, type Insights, insightsOf } from '../../ops/insights/insights.ts'
import { entriesIn } from '../../ops/insights/log-lines.ts'
import { counted } from '../../ops/sync/ingest-report.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import type { QueryLogLine } from '../../shared/wire/query-log.ts'
import type { CommonOptions } from '../common-options.ts'
import { positiveInteger } from '../flag-values.ts'

interface InsightsFlags extends CommonOptions {
  tenant?: string
  top: number
}

/** A visitor's text must not move the cursor, or pass for a line of the report. */
const oneLine = (text: string): string => printable(text.replace(/\s+/g, ' '))

function reportLines({ searches, questions, ratings, disliked, ...lists }: Insights): string[] {
  const section = (heading: string, lines: string[]): string[] => [
    '',
    heading,
    ...(lines.length > 0 ? lines : ['  None.']),
  ]
  const rows = (list: Counted[]): string[] =>
    list.map(({ query, count }) => `${String(count).padStart(7)}  ${oneLine(query)}`)
  const complaints = disliked.flatMap(({ query, answer, comment, requestId }) => [
    `  ${oneLine(query ?? `(request ${requestId}, which is not in these logs)`)}`,
    ...(answer ? [`    Answer:  ${oneLine(answer)}`] : []),
    ...(comment ? [`    Comment: ${oneLine(comment)}`] : []),
  ])
  return [
    `${searches.toLocaleString('en')} ${searches === 1 ? 'search' : 'searches'} and ${counted(questions, 'question')}; ${ratings.up} rated up and ${ratings.down} down.`,
    ...section('Commonest queries', rows(lists.commonest)),
    ...section('Searches that found nothing', rows(lists.foundNothing)),
    ...section('Refused questions', rows(lists.refused)),
    ...(lists.uncited.length > 0 ? section('Answers that cite nothing', rows(lists.uncited)) : []),
    ...section('Disliked answers', complaints),
  ]
}

async function run(paths: string[], { tenant, top, json }: InsightsFlags): Promise<void> {
  const log: QueryLogLine[] = []
  for (const path of paths) {
    try {
      const lines = path === '-' ? createInterface(process.stdin) : new FileText(new FileBytes(path)).lines()
      for await (const line of lines) log.push(...entriesIn(line))
    } catch (cause) {
      throw new NearsideError('unreadable_file', `${path}: ${messageOf(cause)}.`, { cause })
    }
  }
  if (log.length === 0) {
    const remedy =
      'The query log is off by default: build with --query-log, or set queryLog = true for the edge.'
    const zipped = paths.includes('-') ? ' Standard input must not be zipped.' : ''
    throw new NearsideError('not_found', `There are no queries in ${paths.join(', ')}. ${remedy}${zipped}`)
  }
  const chosen = log.filter((entry) => entry.tenant === (tenant ?? entry.tenant))
  if (chosen.length === 0) {
    const others = [...new Set(log.map((entry) => entry.tenant))].slice(0, 10).join(', ')
    throw new NearsideError('not_found', `There are no queries of that tenant, only of ${oneLine(others)}.`)
  }
  const insights = insightsOf(chosen, top)
  console.log(json ? JSON.stringify(insights) : reportLines(insights).join('\n'))
}

export function command(): Command {
  return new Command('insights')
    .description("show what people look for, and what they do not find, from edges' query logs")
    .argument('<log...>', "an edge's standard error or the output of `wrangler tail`; - is standard input")
    .option('--tenant <name>', 'only this tenant')
    .option('--top <count>', 'entries in each list', positiveInteger, 20)
    .action(run)
}
