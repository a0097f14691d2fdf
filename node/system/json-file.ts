import { linkSync, mkdirSync, readFileSync, rmSync } from 'node:fs'
import { dirname } from 'node:path'
import writeFileAtomic from 'write-file-atomic'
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

/** In one step, and private to the user, since most of these files hold a secret. */
export function writeJsonFile(path: string, value: unknown): void {
  mkdirSync(dirname(path), { recursive: true })
  writeFileAtomic.sync(path, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600 })
}

/** Writes the file unless it exists, and says whether it did. Of several processes, exactly one wins. */
export function createJsonFile(path: string, value: unknown): boolean {
  const draft = `${path}.${process.pid}.draft`
  writeJsonFile(draft, value)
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
