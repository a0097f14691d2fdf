import { z } from 'zod'
import { problemSchema } from '../wire/problem.ts'

/** A route, described by the same schemas that validate it. */
export interface Operation {
  method: 'get' | 'post' | 'put' | 'patch' | 'delete'
  /** With OpenAPI's placeholders: `/v1/documents/{id}`. */
  path: string
  summary: string
  query?: z.ZodObject
  /** Optional request headers, each with its description. */
  headers?: Record<string, string>
  /** The schema of its JSON, or `bytes` for a body of any type. */
  request?: z.ZodType | 'bytes'
  response?: z.ZodType
  responseHeaders?: Record<string, string>
  /** Set where the route is no part of the public API, and so is left out of its description. */
  unlisted?: true
  /** Set where no token is needed. */
  open?: true
  /** Set where the reply may be server-sent events instead. */
  streams?: true
  /** The body of a failure, where that is not a problem. */
  failure?: z.ZodType
}

function jsonSchema(schema: z.ZodType, io: 'input' | 'output'): Record<string, unknown> {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' })
  return rest
}

const EVENT_STREAM = { 'text/event-stream': { schema: { type: 'string' } } }
const BYTES = { '*/*': { schema: { type: 'string', format: 'binary' } } }
const PROBLEM = { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } }

function describeHeaders(headers: Record<string, string> = {}): Array<[string, object]> {
  return Object.entries(headers).map(([name, description]) => [
    name,
    { description, schema: { type: 'string' } },
  ])
}

function describe(operation: Operation): Record<string, unknown> {
  const { path, summary, query, headers, request, response, responseHeaders, open, streams, failure } =
    operation
  const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }))
  const inQuery = Object.entries(query?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: 'query',
    schema: jsonSchema(schema, 'input'),
  }))
  const inHeaders = describeHeaders(headers).map(([name, about]) => ({ name, in: 'header', ...about }))
  const json = (schema: z.ZodType, io: 'input' | 'output') => ({
    'application/json': { schema: jsonSchema(schema, io) },
  })
  return {
    summary,
    security: open && [],
    parameters: [...inPath, ...inQuery, ...inHeaders],
    requestBody: request && { required: true, content: request === 'bytes' ? BYTES : json(request, 'input') },
    responses: {
      200: {
        description: 'Success',
        headers: responseHeaders && Object.fromEntries(describeHeaders(responseHeaders)),
        content: response && { ...json(response, 'output'), ...(streams && EVENT_STREAM) },
      },
      default: { description: 'A problem', content: failure ? json(failure, 'output') : PROBLEM },
    },
  }
}

export function openApiDocument(title: string, operations: readonly Operation[]): Record<string, unknown> {
  const paths: Record<string, Record<string, unknown>> = {}
  for (const operation of operations.filter(({ unlisted }) => !unlisted)) {
    paths[operation.path] = { ...paths[operation.path], [operation.method]: describe(operation) }
  }
  return {
    openapi: '3.1.0',
    info: { title, version: '1' },
    security: [{ bearer: [] }],
    paths,
    components: {
      schemas: { Problem: jsonSchema(problemSchema, 'output') },
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
    },
  }
}
