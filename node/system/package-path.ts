import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

// This file runs from its source in tests, and from under `dist/` everywhere else.
const root = fileURLToPath(new URL(import.meta.url.endsWith('.ts') ? '../..' : '../../..', import.meta.url))

/** A path inside the installed package, such as `dist/wasm/shard.wasm`. */
export function packagePath(...segments: string[]): string {
  return join(root, ...segments)
}
