import { posix } from 'node:path'
import { slug } from 'github-slugger'
import picomatch from 'picomatch'
import type { Metadata } from '../../../shared/wire/filter.ts'
import { isJsonObject } from '../../../shared/wire/json-object.ts'
import { folderOf, type Generator, type SiteConfig, textOf } from '../generator.ts'

const STYLES: Record<string, string | undefined> = {
  date: '/:categories/:year/:month/:day/:title:output_ext',
  pretty: '/:categories/:year/:month/:day/:title/',
  none: '/:categories/:title:output_ext',
}
const POST = /^(?:(.*)\/)?_posts\/(?:.*\/)?(\d{4})-(\d\d)-(\d\d)-([^/]+)$/

const hyphenated = (name: string): string =>
  name.replace(/[^\p{L}\p{N}._~!$&'()+,;=@]+/gu, '-').replace(/^-|-$/g, '')

const isUnder = (path: string, glob: string): boolean =>
  glob === '' || glob === '.' || picomatch.isMatch(path, [glob, `${glob.replace(/^\/|\/$/g, '')}/**`])

/** The front matter that the configuration gives a page. */
function defaultsFor(path: string, { values }: SiteConfig): Metadata {
  const type = POST.test(path) ? 'posts' : (/^_([^/]+)\//.exec(path)?.[1] ?? 'pages')
  const rules = [values.defaults ?? []].flat().filter(isJsonObject)
  const applying = rules.filter((rule) => {
    const scope = isJsonObject(rule.scope) ? rule.scope : {}
    return (
      textOf(scope.type, type) === type && isUnder(path, textOf(scope.path).replace(/\.(?:md|markdown)$/, ''))
    )
  })
  return Object.assign({}, ...applying.map((rule) => rule.values))
}

export const jekyll: Generator = {
  configFiles: ['_config.yml', '_config.yaml'],
  // Hexo and Jupyter Book use the name too.
  configMark: /^(?![\s\S]*\n(?:source_dir|execute|sphinx):)/,
  home: ({ values }) =>
    textOf(values.url).replace(/\/$/, '') + textOf(values.baseurl).replace(/^(?=\w)/, '/'),
  folders: ({ values }) => ({ [textOf(values.source)]: '' }),
  address({ path, frontMatter: own, config, cleanUrls }) {
    const { values } = config
    const frontMatter = { ...defaultsFor(path, config), ...own }
    if (frontMatter.published === false) return undefined
    const style = textOf(values.permalink, 'date')
    const ofPosts = STYLES[style] ?? style
    const ending = ofPosts.endsWith('/') ? '/' : ofPosts.endsWith(':output_ext') ? ':output_ext' : ''
    const [, above = '', year, month, day, postName] = POST.exec(path) ?? []
    const [, collection, inner] = /^_([^/]+)\/(.*)/.exec(path) ?? []
    const settings = isJsonObject(values.collections) ? values.collections[collection] : undefined
    let pattern = /(?:^|\/)index$/.test(path) ? folderOf(path) || '/' : `:path${ending}`
    if (postName) pattern = ofPosts
    else if (isJsonObject(settings) && settings.output === true)
      pattern = textOf(settings.permalink, `:collection/:path${ending}`)
    else if (/(?:^|\/)_/.test(path)) return undefined

    const listed = [frontMatter.categories ?? frontMatter.category]
      .flat()
      .flatMap((each) => textOf(each).split(' '))
    const title = hyphenated(textOf(frontMatter.slug, postName ?? posix.basename(path)))
    const dated = /^(\d{4})-(\d\d)-(\d\d)/.exec(textOf(frontMatter.date)) ?? ['', year, month, day]
    const parts: Record<string, string | undefined> = {
      ...{ year: dated[1], month: dated[2], day: dated[3], title, collection },
      ...Object.fromEntries(['slug', 'name'].map((name) => [name, title.toLowerCase()])),
      basename: posix.basename(path),
      categories: [above, ...listed].join('/').toLowerCase(),
      path: inner ?? path,
      output_ext: cleanUrls ? '' : '.html',
    }
    const address = textOf(frontMatter.permalink, pattern).replace(
      /:([a-z_]+)/g,
      (_, name) => parts[name] ?? '',
    )
    return posix.join('/', address).slice(1)
  },
  excludes(file, { values }) {
    const isFuture = Date.parse(POST.exec(file)?.slice(2, 5).join('-') ?? '') > Date.now()
    const excluded = [values.exclude ?? []]
      .flat()
      .map((glob) => textOf(glob))
      .filter(Boolean)
    return (isFuture && values.future !== true) || excluded.some((glob) => isUnder(file, glob))
  },
  anchors: { slug },
  dialect: 'liquid',
}
