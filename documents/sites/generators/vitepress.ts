import picomatch from 'picomatch'
import { EMOJI_CODE, type Generator, listIn, textOf } from '../generator.ts'

const SEPARATORS = /[\s!-/:-@[-`{-~“”‘’]+/g

export const vitepress: Generator = {
  configFiles: ['config', 'config/index'].flatMap((name) =>
    ['ts', 'mts', 'js', 'mjs'].map((type) => `.vitepress/${name}.${type}`),
  ),
  home: ({ values }) => textOf(values.base),
  folders: ({ values }) => ({ [textOf(values.srcDir)]: '' }),
  address({ path, config, cleanUrls }) {
    if (/(?:^|\/)index$/.test(path)) return path.slice(0, -'index'.length)
    return cleanUrls || config.values.cleanUrls === true ? path : `${path}.html`
  },
  excludes: (file, { text }) => picomatch.isMatch(file, listIn(text, 'srcExclude')),
  anchors: {
    slug(heading) {
      const words = heading
        .normalize('NFKD')
        .replace(/[\u0300-\u036f]/g, '')
        .split(SEPARATORS)
      return words.filter(Boolean).join('-').toLowerCase().replace(/^\d/, '_$&')
    },
  },
  prose: (prose, fieldText) =>
    prose
      .replace(EMOJI_CODE, '')
      .replace(/(?<!v-pre>)\{\{([^{}\n]{0,500})\}\}/g, (_, code: string) =>
        fieldText(code.trim().replace('$frontmatter.', '')),
      ),
}
