import type { z } from 'zod'
import { type ErrorCode, messageOf, NearsideError } from '../base/errors.ts'

const ISSUES_SHOWN_MAX = 5

function describeIssue(issue: z.core.$ZodIssue): string {
  const path = issue.path.map(String).join('.')
  if (issue.code === 'unrecognized_keys') {
    const fields = issue.keys.slice(0, ISSUES_SHOWN_MAX).map((key) => `"${path ? `${path}.` : ''}${key}"`)
    return `Unknown field ${fields.join(', ')}: check the spelling, or remove it`
  }
  const missing = issue.code === 'invalid_type' && issue.message.endsWith('received undefined')
  const message = missing ? `is required (${issue.expected})` : issue.message.replace(/^Invalid input: /, '')
  return path ? `"${path}": ${message}` : message
}

/** Validates `input`, or throws an error that names each wrong field. */
export function parseWith<Schema extends z.ZodType>(
  schema: Schema,
  input: unknown,
  code: ErrorCode = 'invalid_request',
): z.output<Schema> {
  const result = schema.safeParse(input)
  if (result.success) return result.data
  const detail = result.error.issues.slice(0, ISSUES_SHOWN_MAX).map(describeIssue).join('; ')
  throw new NearsideError(code, `${detail}.`)
}

const strictDecoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: false })

export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(strictDecoder.decode(bytes))
  } catch (cause) {
    throw new NearsideError('invalid_json', `The body is not JSON in UTF-8: ${messageOf(cause)}`, { cause })
  }
}
