import type { JsonValue, Metadata } from '../../shared/wire/filter.ts'

/** A generator's configuration file. One that is a program is never run, so `values` has only its plain top-level settings. */
export interface SiteConfig {
  text: string
  values: Record<string, JsonValue | undefined>
}

export interface Page {
  /** Inside its content folder, without the extension. */
  path: string
  frontMatter: Metadata
  config: SiteConfig
  /** Whether the host serves `a.html` as `a`. */
  cleanUrls: boolean
}

export interface Anchors {
  slug(heading: string): string
  /** Before the number that tells a repeated heading from the first. */
  repeatMark?: string
  /** Whether a level-one heading has none. */
  skipsTitle?: boolean
}

/** What a site generator does with a folder of Markdown. */
export interface Generator {
  configFiles: string[]
  /** Where other programs use the same names. */
  configMark?: RegExp
  /** The site's URL, or only its path. */
  home(config: SiteConfig): string
  /** Each folder of pages, from the configuration file's project, with the path that it is published under. */
  folders(config: SiteConfig): Record<string, string>
  /** From its folder's own address. Undefined for a file that is no page. */
  address(page: Page): string | undefined
  /** Whether the site leaves out a file that could be a page. `file` is inside its content folder, `folder`. */
  excludes?(file: string, config: SiteConfig, folder: string): boolean
  anchors: Anchors
  dialect?: 'mdx' | 'liquid'
  /** Markup of its own that elsewhere would be text. */
  prose?(prose: string, fieldText: (name: string) => string): string
}

export function textOf(value: JsonValue | undefined, fallback = ''): string {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : fallback
}

/** The strings of a list in a configuration that is a program. */
export function listIn(program: string, name: string): string[] {
  const list = new RegExp(`\\b${name}:\\s*\\[(.*?)\\]\\s*[,}\\n]`, 's').exec(program)?.[1] ?? ''
  return Array.from(list.matchAll(/\/\/.*|(["'`])(.*?)\1/g), ([, , text]) => text).filter(Boolean)
}

export function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf('/') + 1)
}

export const EMOJI_CODE = /(?<!\S):[a-z][a-z\d_-]+:(?:\{[^{}\n]{0,80}\})?(?![\w:])/g
