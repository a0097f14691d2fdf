import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { dirname, join, relative, sep } from 'node:path'
import ignore, { type Ignore } from 'ignore'
import { decodeFile } from '../formats/encoding.ts'

export const IGNORE_FILES = ['.gitignore', '.nearsideignore']

interface Layer {
  folder: string
  rules: Ignore
}

async function readRules(path: string): Promise<string> {
  try {
    return decodeFile(await readFile(path))
  } catch (error) {
    // Any other failure must stop the folder: without its rules, private files would be published.
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return ''
    throw error
  }
}

/** The folders from the top of the repository down to `folder`'s parent. None outside a repository. */
function repositoryAncestors(folder: string): string[] {
  const ancestors: string[] = []
  for (let current = folder; !existsSync(join(current, '.git')); current = dirname(current)) {
    if (dirname(current) === current) return []
    ancestors.unshift(dirname(current))
  }
  return ancestors
}

/** The ignore files in force in one folder. As in git, the nearest one that has an opinion wins. */
export class IgnoreRules {
  readonly #layers: Layer[]

  private constructor(layers: Layer[]) {
    this.#layers = layers
  }

  /** A folder that is asked for by name is wanted: a rule that hides it is lifted, and those for its content stay. */
  static async above(root: string): Promise<IgnoreRules> {
    let inherited = new IgnoreRules([])
    for (const folder of repositoryAncestors(root)) inherited = await inherited.enter(folder)
    for (const { folder, rules } of inherited.#layers) {
      const names = relative(folder, root)
        .split(sep)
        .map((name) => name.replace(/[*?[\]\\]/g, '\\$&'))
      rules.add(names.map((_, index) => `!/${names.slice(0, index + 1).join('/')}/`))
    }
    return inherited
  }

  async enter(folder: string): Promise<IgnoreRules> {
    const texts = await Promise.all(IGNORE_FILES.map((name) => readRules(join(folder, name))))
    if (texts.join('') === '') return this
    // Git follows the file system, which by default tells cases apart only on Linux.
    const rules = ignore({ allowRelativePaths: true, ignorecase: process.platform !== 'linux' })
    return new IgnoreRules([{ folder, rules: rules.add(texts.join('\n')) }, ...this.#layers])
  }

  ignores(path: string, isFolder: boolean): boolean {
    for (const { folder, rules } of this.#layers) {
      const { ignored, unignored } = rules.test(
        relative(folder, path).replaceAll(sep, '/') + (isFolder ? '/' : ''),
      )
      if (ignored || unignored) return ignored
    }
    return false
  }
}
