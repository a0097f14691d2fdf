import { z } from 'zod'
import { TENANT_BYTES_MAX } from './limits.ts'

const encoder = new TextEncoder()

export function utf8Length(text: string): number {
  return encoder.encode(text).length
}

// A lone surrogate has no UTF-8 form, so two different names would be stored as one.
export const nameSchema = z
  .string()
  .min(1, 'must not be empty')
  .refine((name) => name.isWellFormed(), 'must be valid Unicode, without a lone surrogate')

export const tenantSchema = nameSchema.refine(
  (tenant) => utf8Length(tenant) <= TENANT_BYTES_MAX,
  `must be at most ${TENANT_BYTES_MAX} bytes`,
)

export const regionSchema = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,31}$/, 'must be lower-case letters, digits and hyphens, such as "eu"')
