import ignore from 'ignore'
import { EMOJI_CODE, folderOf, type Generator, textOf } from '../generator.ts'

export const mkdocs: Generator = {
  configFiles: ['mkdocs.yml', 'mkdocs.yaml'],
  home: ({ values }) => textOf(values.site_url),
  folders: ({ values }) => ({ [textOf(values.docs_dir, 'docs')]: '' }),
  address({ path, config }) {
    if (/(?:^|\/)(?:index|README)$/.test(path)) return folderOf(path)
    return config.values.use_directory_urls === false ? `${path}.html` : `${path}/`
  },
  excludes: (file, { values }) =>
    [values.exclude_docs, values.draft_docs].some((rules) => ignore().add(textOf(rules)).ignores(file)),
  anchors: {
    slug: (heading) =>
      heading
        .normalize('NFKD')
        .replace(/[^\w\s-]/g, '')
        .trim()
        .toLowerCase()
        .replace(/[\s-]+/g, '-'),
    repeatMark: '_',
  },
  prose: (prose) =>
    prose
      .replace(/^(#{1,6})(?=[^#\s])/gm, '$1 ')
      .replace(EMOJI_CODE, '')
      .replace(/\{--[^{}]{1,2000}--\}|\{>>[^{}]{1,2000}<<\}|\{(?:\+\+|==)|(?:\+\+|==)\}/g, '')
      .replace(/(?<![\w+=^])(\+\+|==|\^\^)(\w[^\n=^]{0,200}?)\1(?![\w+=])/g, '$2'),
}
