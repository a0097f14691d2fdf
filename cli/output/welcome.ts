import { relative } from 'node:path'
import { printable } from '../../node/system/printable.ts'
import { shellWord } from '../../node/system/shell-word.ts'
import type { DataFolder } from '../../ops/data/data-folder.ts'
import type { StackAddresses } from '../../ops/data/running-stack.ts'
import type { AnswerResponse } from '../../shared/wire/answer.ts'
import { playgroundLink } from '../../shared/wire/playground.ts'
import { sourceLines } from './result-lines.ts'

export function sampleLines(question: string, response: AnswerResponse): string[] {
  const lines = [response.answer, ...sourceLines(response)]
  return ['', `Q: ${printable(question)}`, `A: ${printable(lines.join('\n').replaceAll('\n', '\n   '))}`]
}

/** What a person needs to use the stack. The `curl` line works as pasted. */
export function welcomeLines(
  addresses: StackAddresses,
  data: DataFolder,
  token: string,
  question: string,
): string[] {
  const rows = [
    ...Object.entries(addresses.edges).map(([region, url]) => [`edge ${region}`, url]),
    ...Object.entries(addresses.aggregators).map(([region, url]) => [`aggregator ${region}`, url]),
    ['ingest', addresses.ingest],
    ['NATS', addresses.nats],
    ['data', relative('', data.root).startsWith('..') ? data.root : relative('', data.root)],
  ]
  const width = Math.max(...rows.map(([name]) => name.length))
  const [edge] = Object.values(addresses.edges)
  const headers = [`Authorization: Bearer ${token}`, 'Content-Type: application/json'].map(
    (line) => `-H ${shellWord(line)}`,
  )
  return [
    '',
    'Nearside is running. Ctrl-C stops it.',
    ...rows.map(([name, address]) => `  ${name.padEnd(width)}  ${address}`),
    '',
    'Open the playground:',
    playgroundLink(edge, token),
    '',
    'Or ask from a terminal:',
    `curl ${edge}/v1/answer ${headers.join(' ')} -d ${shellWord(JSON.stringify({ query: question }))}`,
  ]
}
