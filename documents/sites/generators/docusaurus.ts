import { posix } from 'node:path'
import { slug } from 'github-slugger'
import picomatch from 'picomatch'
import { folderOf, type Generator, listIn, textOf } from '../generator.ts'

/** It only orders the sidebar. A date or a version is no such prefix. */
const NUMBER_PREFIX = /^(?!\d+[-_.]\d)\d+\s*[-_.]+\s*(?=[^-_.\s])/

/** The text of the docs' options, without the objects and functions inside them. */
function docsOptions(config: string): string {
  const start = /\bdocs:\s*\{|plugin-content-docs["'],\s*(?:\/\*.*\*\/\s*)?\(?\{/.exec(config)
  let [own, depth] = ['', 1]
  for (const piece of start ? config.slice(start.index + start[0].length).split(/([{}])/) : []) {
    depth += Number(piece === '{') - Number(piece === '}')
    if (depth === 0) break
    if (depth === 1) own += piece
  }
  return `${own.replace(/^\s*\/\/.*/gm, '')}\n`
}

function docsOption(config: string, name: string): string | undefined {
  return new RegExp(`\\b${name}:\\s*["'\`]([^"'\`]*)`).exec(docsOptions(config))?.[1]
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
  excludes: (file, { text }) => picomatch.isMatch(file, listIn(docsOptions(text), 'exclude')),
  anchors: { slug, skipsTitle: true },
  dialect: 'mdx',
}
