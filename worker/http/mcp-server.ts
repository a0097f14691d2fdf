import { type CallToolResult, createMcpHandler, McpServer } from '@modelcontextprotocol/server'
import type { Caller } from '../../shared/http/authenticator.ts'
import { answerRequestSchema, answerResponseSchema } from '../../shared/wire/answer.ts'
import { documentRequestSchema, documentTextSchema } from '../../shared/wire/document-text.ts'
import { toProblem } from '../../shared/wire/problem.ts'
import { type Candidate, searchRequestSchema, searchResponseSchema } from '../../shared/wire/search.ts'
import { answer } from '../query/answer.ts'
import type { RequestContext } from '../query/context.ts'
import { readDocument } from '../query/documents.ts'
import { search } from '../query/search.ts'

const FIELDS = {
  query: true,
  topK: true,
  mode: true,
  filter: true,
  boost: true,
  typos: true,
  rerank: true,
  writeToken: true,
  budgetMs: true,
} as const
const searchInput = searchRequestSchema.pick({
  ...FIELDS,
  maxPerDocument: true,
  offset: true,
  facets: true,
  relevantOnly: true,
})
const askInput = answerRequestSchema.pick({
  ...FIELDS,
  history: true,
  maxTokens: true,
  contextTokens: true,
  sourcesMax: true,
})
/** About 15,000 tokens, which a calling model has room for. */
const FETCH_CHUNKS_MAX = 100
const annotations = { readOnlyHint: true, openWorldHint: false }

const FILTER_HELP =
  '`filter` matches metadata, as in {"shelf":"x","year":{"$gte":2020}}, with $eq $ne $lt $lte $gt $gte $in $nin ' +
  '$exists $prefix $and $or $not.'

function cited({ title, documentId, headings, page, url, text }: Candidate, at: number): string {
  const place = [...new Set([title ?? documentId, ...headings])].join(' > ')
  return `[${at + 1}] ${place}${page === undefined ? '' : `, page ${page}`} (${url ?? documentId}; id ${JSON.stringify(documentId)})\n${text}`
}

/** A failure is a result, so that the calling model can read the remedy and try again. */
async function asResult<Reply extends Record<string, unknown>>(
  context: RequestContext,
  pending: Promise<Reply>,
  render: (reply: Reply) => string,
): Promise<CallToolResult> {
  context.waitUntil(pending.catch(() => {}))
  try {
    const reply = await pending
    return { content: [{ type: 'text', text: render(reply) }], structuredContent: reply }
  } catch (error) {
    const { status, code, detail } = toProblem(error)
    if (status === 500) context.edge.log.error({ err: error }, 'tool call failed')
    context.errorCode = code
    return { content: [{ type: 'text', text: `${code}: ${detail}` }], isError: true }
  }
}

function toolsFor(context: RequestContext, caller: Caller): McpServer {
  const server = new McpServer(
    { name: 'nearside', version: '1' },
    { capabilities: { tools: { listChanged: false } } },
  )
  server.registerTool(
    'search',
    {
      title: 'Search the documents',
      description: `Finds the passages that best match \`query\`, by meaning and by keyword. ${FILTER_HELP}`,
      inputSchema: searchInput,
      outputSchema: searchResponseSchema,
      annotations,
    },
    (request) =>
      asResult(
        context,
        search(context, caller, request),
        ({ candidates }) => candidates.map(cited).join('\n\n') || 'No passage matches.',
      ),
  )
  server.registerTool(
    'ask',
    {
      title: 'Ask the documents',
      description: `Answers the question in \`query\` from the documents, citing sources as [n]. ${FILTER_HELP}`,
      inputSchema: askInput,
      outputSchema: answerResponseSchema,
      annotations,
    },
    (request) =>
      asResult(context, answer(context, caller, request), (reply) =>
        [reply.answer, ...reply.sources.map(cited)].join('\n\n'),
      ),
  )
  server.registerTool(
    'fetch',
    {
      title: 'Read a document',
      description: 'Gives the whole text of a document that `search` or `ask` found, by its `documentId`.',
      inputSchema: documentRequestSchema,
      outputSchema: documentTextSchema,
      annotations,
    },
    (request) =>
      asResult(context, readDocument(context, caller, request, FETCH_CHUNKS_MAX), ({ text, cursor }) =>
        cursor === undefined
          ? text
          : `${text}\n\nThe document goes on: fetch it with the cursor "${cursor}".`,
      ),
  )
  return server
}

/** Stateless in both protocol generations: each request gets a server of its own, bound to its token. */
export function serveMcp(context: RequestContext, caller: Caller): Promise<Response> {
  const maxRequestBodySize = context.edge.settings.limits.edgeBodyBytesMax
  // The tools never change, so a subscription would only hold a connection open.
  const handler = createMcpHandler(() => toolsFor(context, caller), {
    maxRequestBodySize,
    maxSubscriptions: 0,
  })
  return handler.fetch(context.request)
}
