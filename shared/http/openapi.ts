import { z } from 'zod'
import { problemSchema } from '../wire/problem.ts'

/** A route, described by the same schemas that validate it. */
export interface Operation {
  method: 'get' | 'post' | 'put' | 'delete'
  /** With OpenAPI's placeholders: `/v1/documents/{id}`. */
  path: string
  summary: string
  query?: z.ZodObject
  request?: z.ZodType
  response?: z.ZodType
}

function jsonSchema(schema: z.ZodType, io: 'input' | 'output'): Record<string, unknown> {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' })
  return rest
}

function describe({ path, summary, query, request, response }: Operation): Record<string, unknown> {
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
  const json = (schema: z.ZodType, io: 'input' | 'output') => ({
    content: { 'application/json': { schema: jsonSchema(schema, io) } },
  })
  return {
    summary,
    parameters: [...inPath, ...inQuery],
    requestBody: request && { required: true, ...json(request, 'input') },
    responses: {
      200: { description: 'Success', ...(response && json(response, 'output')) },
      default: {
        description: 'A problem',
        content: { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } },
      },
    },
  }
}

export function openApiDocument(title: string, operations: readonly Operation[]): Record<string, unknown> {
  const paths: Record<string, Record<string, unknown>> = {}
  for (const operation of operations) {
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
