/** Every failure that a caller can branch on, with the HTTP status that it becomes at a boundary. */
const STATUS_BY_CODE = {
  invalid_request: 400,
  invalid_json: 400,
  invalid_filter: 400,
  invalid_write_token: 400,
  limit_exceeded: 400,
  unknown_region: 400,

  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  version_conflict: 409,
  tenant_full: 409,
  wrong_state: 409,
  precondition_failed: 412,
  too_large: 413,
  unsupported_file: 415,
  wrong_region: 421,
  unreadable_file: 422,
  rate_limited: 429,
  cancelled: 499,

  internal: 500,
  invalid_config: 500,
  corrupt_data: 500,
  unsupported_format: 500,
  unsupported_model: 500,
  model_mismatch: 500,

  llm_failed: 502,
  upstream_failed: 502,

  overloaded: 503,
  deadline_exceeded: 503,
  not_caught_up: 503,
  model_missing: 503,
  unavailable: 503,
} as const

export type ErrorCode = keyof typeof STATUS_BY_CODE

export interface ErrorOptions {
  cause?: unknown
  /** Sent as `Retry-After`, rounded up to seconds. */
  retryAfterMs?: number
  /** Extra members of the problem body, such as the `regions` of a `wrong_region`. */
  extensions?: Record<string, unknown>
}

/** An expected failure. Its message names the offending value and the remedy. */
export class NearsideError extends Error {
  override readonly name = 'NearsideError'
  readonly code: ErrorCode
  readonly retryAfterMs: number | undefined
  readonly extensions: Record<string, unknown>

  constructor(code: ErrorCode, detail: string, options: ErrorOptions = {}) {
    super(detail, { cause: options.cause })
    this.code = code
    this.retryAfterMs = options.retryAfterMs
    this.extensions = options.extensions ?? {}
  }

  get status(): number {
    return STATUS_BY_CODE[this.code]
  }
}

export function isErrorCode(code: unknown): code is ErrorCode {
  return typeof code === 'string' && Object.hasOwn(STATUS_BY_CODE, code)
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is NearsideError {
  return error instanceof NearsideError && codes.includes(error.code)
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}

/** For broken invariants, which are bugs. Bad input gets a `NearsideError`. */
export function assert(condition: unknown, invariant: string): asserts condition {
  if (!condition) throw new Error(`Broken invariant: ${invariant}`)
}
