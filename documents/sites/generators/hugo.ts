import { existsSync } from 'node:fs'
import { posix } from 'node:path'
import { slug } from 'github-slugger'
import { isJsonObject } from '../../../shared/wire/json-object.ts'
import { folderOf, type Generator, textOf } from '../generator.ts'

function urlised(path: string): string {
  return path
    .trim()
    .replace(/\s+/g, '-')
    .replace(/[^\p{L}\p{N}\p{M}_./#+~@-]/gu, '')
    .toLowerCase()
}

export const hugo: Generator = {
  configFiles: ['', 'config/_default/'].flatMap((folder) =>
    ['hugo', 'config'].flatMap((name) => ['toml', 'yaml', 'yml'].map((type) => `${folder}${name}.${type}`)),
  ),
  configMark: /^baseURL\b/im,
  home: ({ values }) => textOf(values.baseURL ?? values.baseurl),
  folders: ({ values }) => ({ [textOf(values.contentDir, 'content')]: '' }),
  address({ path, frontMatter, config: { values } }) {
    const url = textOf(frontMatter.url)
    if (url !== '') return url.replace(/^\//, '').replace(/(?<=(?:^|\/)[^/.]+)$/, '/')
    if (/(?:^|\/)_index$|^index$/.test(path)) return urlised(folderOf(path))
    const own = path.replace(/\/index$/, '')
    const [section] = own.split('/')
    const [year, month, day] = textOf(frontMatter.date).split(/\D/)
    const [filename, title] = [posix.basename(own), textOf(frontMatter.title)]
    const parts: Record<string, string | undefined> = {
      ...{ year, month, day, section, title, filename, contentbasename: filename },
      sections: posix.dirname(own),
      slug: textOf(frontMatter.slug, title),
      slugorfilename: textOf(frontMatter.slug, filename),
    }
    const patterns = isJsonObject(values.permalinks) ? values.permalinks : {}
    const pattern = textOf((isJsonObject(patterns.page) ? patterns.page : patterns)[section])
    const address =
      pattern.replace(/:(\w+)/g, (_, name) => parts[name] ?? '') || folderOf(own) + parts.slugorfilename
    return (
      posix.normalize(urlised(address)).replace(/^\/|\/$/g, '') + (values.uglyURLs === true ? '.html' : '/')
    )
  },
  excludes(file, { values }, folder) {
    const names = file.split('/')
    // The other files in a folder with an index.md are that page's resources.
    const bundles = names.slice(1).map((_, at) => `${names.slice(0, at + 1).join('/')}/index.`)
    const isResource = bundles.some((index) => !file.startsWith(index) && existsSync(`${folder}/${index}md`))
    const ignored = [values.ignoreFiles ?? []].flat().map((pattern) => new RegExp(textOf(pattern)))
    return isResource || ignored.some((pattern) => pattern.test(`${folder}/${file}`))
  },
  anchors: { slug },
}
