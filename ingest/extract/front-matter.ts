import { parse as parseToml } from 'smol-toml'
import { parse as parseYaml } from 'yaml'
import { messageOf } from '../../shared/errors.ts'
import type { Metadata } from '../../shared/filter/filter.ts'
import { isJsonObject } from '../../shared/wire/json-object.ts'
import { unreadable } from './extracted.ts'

const FRONT_MATTER_CHARS_MAX = 64 * 1024

const SYNTAXES = [
  {
    name: 'YAML',
    block: /^\s*---[ \t]*\n((?:[^\n]*\n)*?)(?:---|\.\.\.)[ \t]*(?:\n|$)/,
    firstKey: /^(?:[ \t]*(?:#.*)?\n)*[ \t]*(?:["']?[\p{L}\p{N}_.-]+["']?[ \t]*:|\{|$)/u,
    parse: (source: string): unknown =>
      parseYaml(source, { logLevel: 'error', merge: true, uniqueKeys: false }),
  },
  {
    name: 'TOML',
    block: /^\s*\+\+\+[ \t]*\n((?:[^\n]*\n)*?)\+\+\+[ \t]*(?:\n|$)/,
    firstKey: /^/,
    parse: parseToml,
  },
]

/** Text between two rules at the top of a file is front matter only if it starts with a key. */
export function splitFrontMatter(markdown: string): { metadata: Metadata; body: string } {
  for (const { name, block, firstKey, parse } of SYNTAXES) {
    const match = block.exec(markdown.slice(0, FRONT_MATTER_CHARS_MAX))
    if (match === null || !firstKey.test(match[1])) continue
    try {
      // Through JSON, so that dates become strings.
      const metadata: unknown = JSON.parse(JSON.stringify(parse(match[1]) ?? {}))
      if (isJsonObject(metadata)) return { metadata, body: markdown.slice(match[0].length) }
    } catch (error) {
      const [cause] = messageOf(error).split(/:?\n/)
      throw unreadable(`its front matter is not valid ${name}: ${cause}`, error)
    }
  }
  return { metadata: {}, body: markdown }
}
