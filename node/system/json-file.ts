import { linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import type { z } from 'zod'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { parseWith } from '../../shared/wire/parse.ts'

export function isSystemError(error: unknown, code: string): boolean {
  return error instanceof Error && 'code' in error && error.code === code
}

export function readJsonFile<Schema extends z.ZodType>(
  path: string,
  schema: Schema,
): z.output<Schema> | null {
  try {
    return parseWith(schema, JSON.parse(readFileSync(path, 'utf8')))
  } catch (cause) {
    if (isSystemError(cause, 'ENOENT')) return null
    throw new NearsideError('corrupt_data', `${path} cannot be read: ${messageOf(cause)}`, { cause })
  }
}

/** Private to the user, since most of these files hold a secret. */
function writeDraft(path: string, value: unknown): string {
  mkdirSync(dirname(path), { recursive: true })
  const draft = `${path}.${process.pid}.draft`
  writeFileSync(draft, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true })
  return draft
}

export function writeJsonFile(path: string, value: unknown): void {
  renameSync(writeDraft(path, value), path)
}

/** Writes the file unless it exists, and says whether it did. Of several processes, exactly one wins. */
export function createJsonFile(path: string, value: unknown): boolean {
  const draft = writeDraft(path, value)
  try {
    linkSync(draft, path)
    return true
  } catch (error) {
    if (isSystemError(error, 'EEXIST')) return false
    throw error
  } finally {
    rmSync(draft)
  }
}
