import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

// This file runs from `cli/` in tests and from `dist/cli/` everywhere else.
const fromSource = existsSync(new URL('../package.json', import.meta.url))
const root = fileURLToPath(new URL(fromSource ? '..' : '../..', import.meta.url))

/** A path inside the installed package, such as `dist/wasm/shard.wasm`. */
export function packagePath(...segments: string[]): string {
  return join(root, ...segments)
}
