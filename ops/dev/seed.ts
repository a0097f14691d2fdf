import { readdirSync, readFileSync } from 'node:fs'
import { sourceName } from '../../documents/sources/source-name.ts'
import { packagePath } from '../../node/system/package-path.ts'
import { hasCode } from '../../shared/base/errors.ts'
import { NearsideClient } from '../../shared/client/client.ts'
import type { Change } from '../../shared/wire/changes.ts'
import type { StackAddresses } from '../data/running-stack.ts'
import { EXAMPLES_SOURCE, type IngestOptions, ingestPaths } from '../sync/ingest-paths.ts'
import { noticeLines, summaryLine } from '../sync/ingest-report.ts'
import { waitUntilSearchable } from '../sync/searchable.ts'

const RETRIES = 60

export const EXAMPLES = { paths: [packagePath('examples', 'corpus')], sourceName: EXAMPLES_SOURCE }

export function exampleQuestion(): string {
  return readFileSync(packagePath('examples', 'corpus-question.txt'), 'utf8').trim()
}

export function clientOf({ edges, ingest }: StackAddresses, token: string): NearsideClient {
  return new NearsideClient({ edgeUrl: Object.values(edges)[0], ingestUrl: ingest, token, retries: RETRIES })
}

/** Ingests the paths into a stack that has just started, and returns when every edge shows them. */
export async function seed(
  addresses: StackAddresses,
  token: string,
  options: Omit<IngestOptions, 'client'>,
): Promise<void> {
  const report = await ingestPaths({ ...options, client: clientOf(addresses, token), progress: true })
  for (const line of noticeLines(report)) console.error(line)
  const { writeToken } = report
  if (writeToken)
    await waitUntilSearchable({ edges: addresses.edges, token, writeToken, signal: options.signal })
  console.error(summaryLine(report))
}

/** The examples of an earlier start would otherwise turn up among the user's own documents. */
export async function removeExamples(client: NearsideClient): Promise<void> {
  const deletes: Change[] = []
  for (const file of readdirSync(EXAMPLES.paths[0])) {
    const stored = await client
      .getDocument(file)
      .catch((error) => (hasCode(error, 'not_found') ? null : Promise.reject(error)))
    if (stored?.source === sourceName(EXAMPLES.sourceName, file)) deletes.push({ op: 'delete', id: file })
  }
  if (deletes.length > 0) await client.write(deletes)
}

/** A question that the tenant's own documents can answer: one of their titles. */
export async function questionFromTitles(client: NearsideClient): Promise<string | undefined> {
  const { value: first } = await client.listDocuments().next()
  return first?.title?.slice(0, 200)
}
