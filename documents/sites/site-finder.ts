import { existsSync } from 'node:fs'
import { readFile } from 'node:fs/promises'
import { dirname, join, posix, relative, resolve, sep } from 'node:path'
import type { SiteConfig } from './generator.ts'
import { GENERATOR_NAMES, GENERATORS, type GeneratorName } from './generators.ts'

const PAGE_FILE = /\.(?:md|markdown|mdx)$/i
const PLAIN_SETTING =
  /(?:^ {0,4}|^\t|^export default [\w(]*\{(?:[^{}\n]*,)? ?)(\w+): ?(?:["'`]([^"'`$\n]*)["'`]|(true|false))/gm

/** Where a file stands in its site. */
export interface SitePlace {
  generator: GeneratorName
  config: SiteConfig
  /** The path that its content folder is published under, from the site's home. */
  route: string
  /** Inside that folder. */
  path: string
  /** Whether the site's configuration or layout leaves it out. */
  isExcluded?: boolean
}

interface Project {
  generator: GeneratorName
  config: SiteConfig
  folder: string
}

async function valuesIn(name: string, text: string): Promise<SiteConfig['values']> {
  if (name.endsWith('.toml')) return Object((await import('smol-toml')).parse(text))
  if (/\.ya?ml$/.test(name)) return Object((await import('yaml')).parse(text, { logLevel: 'silent' }))
  const settings = Array.from(text.matchAll(PLAIN_SETTING), ([, key, string, flag]) => [
    key,
    string ?? flag === 'true',
  ])
  return Object.fromEntries(settings.reverse())
}

const portable = (path: string): string => path.replaceAll(sep, '/').normalize('NFC')

/** Finds the site that a file belongs to, by a configuration file in its folder or above it in the repository. */
export class SiteFinder {
  readonly #named: GeneratorName | undefined
  readonly #projects = new Map<string, Promise<Project | undefined>>()

  constructor(named: GeneratorName | undefined) {
    this.#named = named
  }

  /** `relativePath` is inside the folder that the user named, which for a named generator stands in for the content folder. */
  async placeOf(file: string, relativePath: string): Promise<SitePlace | undefined> {
    if (!PAGE_FILE.test(file)) return undefined
    const project = await this.#projectOver(dirname(resolve(file)))
    if (project) {
      const { generator, config, folder } = project
      for (const [content, route] of Object.entries(GENERATORS[generator].folders(config))) {
        const path = portable(relative(resolve(folder, content), resolve(file)))
        if (path.startsWith('../')) continue
        const isExcluded = GENERATORS[generator].excludes?.(path, config, portable(resolve(folder, content)))
        return { generator, config, route: posix.join('/', route), path, isExcluded }
      }
    }
    return (
      this.#named && {
        generator: this.#named,
        config: { text: '', values: {} },
        route: '/',
        path: relativePath,
      }
    )
  }

  #projectOver(folder: string): Promise<Project | undefined> {
    const isTop = (): boolean => dirname(folder) === folder || existsSync(join(folder, '.git'))
    const project =
      this.#projects.get(folder) ??
      this.#projectIn(folder).then((own) => own ?? (isTop() ? undefined : this.#projectOver(dirname(folder))))
    this.#projects.set(folder, project)
    return project
  }

  async #projectIn(folder: string): Promise<Project | undefined> {
    for (const generator of this.#named ? [this.#named] : GENERATOR_NAMES) {
      const { configFiles, configMark } = GENERATORS[generator]
      for (const name of configFiles.filter((each) => existsSync(join(folder, each)))) {
        const text = await readFile(join(folder, name), 'utf8')
        if (configMark && !configMark.test(text)) continue
        const values = await valuesIn(name, text).catch((cause) => {
          throw new Error(`its site's ${name} cannot be read: ${String(cause.message).split('\n')[0]}`, {
            cause,
          })
        })
        return { generator, folder, config: { text, values } }
      }
    }
    return undefined
  }
}
