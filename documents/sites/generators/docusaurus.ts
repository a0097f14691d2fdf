import { posix } from 'node:path'
import { slug } from 'github-slugger'
import { folderOf, type Generator, textOf } from '../generator.ts'

/** It only orders the sidebar. A date or a version is no such prefix. */
const NUMBER_PREFIX = /^(?!\d+[-_.]\d)\d+\s*[-_.]+\s*(?=[^-_.\s])/

function docsOption(config: string, name: string): string | undefined {
  return new RegExp(`\\bdocs:\\s*\\{[^{}]*?\\b${name}:\\s*["'\`]([^"'\`]*)`).exec(config)?.[1]
}

export const docusaurus: Generator = {
  configFiles: ['ts', 'js', 'mts', 'mjs', 'cjs'].map((type) => `docusaurus.config.${type}`),
  home: ({ values }) => textOf(values.url).replace(/\/$/, '') + textOf(values.baseUrl),
  folders: ({ text }) => ({
    [docsOption(text, 'path') ?? 'docs']: docsOption(text, 'routeBasePath') ?? 'docs',
    'src/pages': '',
  }),
  address({ path, frontMatter, config }) {
    const written = path.split('/')
    if (written.some((name) => name.startsWith('_'))) return undefined
    const plain = written.map((name) => name.replace(NUMBER_PREFIX, '')).join('/')
    const isIndex = ['index', 'readme', written.at(-2)?.toLowerCase()].includes(written.at(-1)?.toLowerCase())
    const name = textOf(frontMatter.slug, isIndex ? '' : textOf(frontMatter.id, posix.basename(plain)))
    const address = posix.join('/', name.startsWith('/') ? '' : folderOf(plain), name).slice(1)
    const { trailingSlash } = config.values
    return typeof trailingSlash === 'boolean'
      ? address.replace(/(?<=.)\/?$/, trailingSlash ? '/' : '').replace(/\/\/$/, '/')
      : address
  },
  anchors: { slug, skipsTitle: true },
  dialect: 'mdx',
}
