// Made-up models of a few thousand weights, and a cache that lasts for one test file.
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { afterAll, vi } from 'vitest'
import { userCachePath } from '../../node/system/user-cache.ts'

const RUNTIME = userCachePath('onnxruntime')

export const fixture = (path) => fileURLToPath(new URL(`../fixtures/models/${path}`, import.meta.url))

/** What sentence-transformers gives for the tiny models. */
export const expected = JSON.parse(readFileSync(fixture('tiny/expected.json'), 'utf8'))
export const WINDOW = 72

const root = mkdtempSync(join(tmpdir(), 'nearside-models-'))
afterAll(() => rmSync(root, { recursive: true }))

export const scratchFolder = () => mkdtempSync(join(root, 'scratch-'))

export function useEmptyCache() {
  const folder = scratchFolder()
  // The runtime is 115 MB, and is not fetched again.
  symlinkSync(RUNTIME, join(folder, 'onnxruntime'), 'junction')
  vi.stubEnv('NEARSIDE_CACHE', folder)
  return folder
}

/** A copy of a fixture. A change is a file's new content, a function of its bytes, JSON to merge in, or null. */
export function copyOf(path, changes = {}) {
  const folder = scratchFolder()
  cpSync(fixture(path), folder, { recursive: true })
  for (const [name, change] of Object.entries(changes)) {
    const file = join(folder, name)
    if (change === null) rmSync(file)
    else if (typeof change === 'string') writeFileSync(file, change)
    else if (typeof change === 'function') writeFileSync(file, change(readFileSync(file)))
    else writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), ...change }))
  }
  return folder
}

export function flipLastBit(bytes) {
  const changed = Buffer.from(bytes)
  changed[changed.length - 4] ^= 1
  return changed
}
