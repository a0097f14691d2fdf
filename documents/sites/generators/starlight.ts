import { slug } from 'github-slugger'
import { type Generator, textOf } from '../generator.ts'

export const starlight: Generator = {
  configFiles: ['mjs', 'ts', 'js', 'mts'].map((type) => `astro.config.${type}`),
  configMark: /starlight/,
  home: ({ values }) =>
    `${textOf(values.site).replace(/(?<=\/\/[^/]+)\/.*/, '')}/${textOf(values.base).replace(/^\//, '')}`,
  folders: () => ({ 'src/content/docs': '' }),
  address({ path, frontMatter, config }) {
    if (/(?:^|\/)_[^/]*$/.test(path)) return undefined
    const own = path
      .split('/')
      .map((name) => slug(name))
      .join('/')
    const address = textOf(frontMatter.slug, own)
      .replace(/^\/|\/$/g, '')
      .replace(/(?:^|\/)index$/, '')
    return address === '' || config.values.trailingSlash === 'never' ? address : `${address}/`
  },
  anchors: { slug: (heading) => slug(heading).replace(/-$/, '') },
}
