// The addresses and anchors here are those that each real generator built from such files.
import { describe, expect, it } from 'vitest'
import { folderOf, read, readFolder, readSections, readText, sectionsOf } from './folders.ts'

const page = (frontMatter = '') => `---\ntitle: T\n${frontMatter}\n---\nText.`

it.each([
  [
    'vitepress',
    { 'docs/.vitepress/config.mts': "export default {\n  base: '/p/',\n}" },
    { 'docs/a/index.md': '/p/a/', 'docs/a/b c.md': '/p/a/b%20c.html' },
  ],
  [
    'vitepress',
    { 'docs/.vitepress/config.ts': 'export default defineConfig({\n  cleanUrls: true,\n})' },
    { 'docs/a.md': '/a' },
  ],
  [
    'mkdocs',
    { 'mkdocs.yml': 'site_url: https://x.example/p/\nx: !!python/name:a.b' },
    { 'docs/a/README.md': 'https://x.example/p/a/', 'docs/b.md': 'https://x.example/p/b/' },
  ],
  [
    'docusaurus',
    { 'docusaurus.config.js': "export default {\n  baseUrl: '/p/',\n}" },
    {
      'docs/01-a/02-b.md': '/p/docs/a/b',
      'docs/a/a.md': '/p/docs/a/',
      'docs/c/d.md|slug: /start': '/p/docs/start',
      'docs/c/e.mdx|id: f': '/p/docs/c/f',
      'docs/2021-01-31-x.md': '/p/docs/2021-01-31-x',
    },
  ],
  [
    'hugo',
    { 'hugo.toml': 'baseURL = "/"\n[permalinks]\nposts = "/:year/:slug/"' },
    {
      'content/a/_index.md': '/a/',
      'content/a/B c.md': '/a/b-c/',
      'content/a/d/index.md': '/a/d/',
      'content/e.md|url: /f/g': '/f/g/',
      'content/posts/h.md|date: 2024-03-05': '/2024/t/',
    },
  ],
  [
    'jekyll',
    { '_config.yml': 'baseurl: /p\ncollections: {docs: {output: true}}' },
    {
      'a/index.md': '/p/a/',
      'b.md|permalink: /bee/': '/p/bee/',
      '_docs/c.md': '/p/docs/c.html',
      '_posts/2024-03-05-Hi there.md|categories: news': '/p/news/2024/03/05/Hi-there.html',
    },
  ],
  [
    'jekyll',
    {
      '_config.yml':
        'collections: {docs: {output: true}}\ndefaults: [{scope: {type: docs}, values: {permalink: "/m/:name/"}}]',
    },
    { '_docs/c.md': '/m/c/', 'd.md': '/d.html' },
  ],
  [
    'docusaurus',
    {
      'docusaurus.config.js':
        "x = { docs: { editUrl: ({ p }) => p, routeBasePath: '/' }, blog: { path: 'b' } }",
    },
    { 'docs/a.md': '/a' },
  ],
  [
    'starlight',
    { 'astro.config.mjs': "import starlight from 'x'" },
    { 'src/content/docs/A/My Page.mdx': '/a/my-page/', 'src/content/docs/index.md': '/' },
  ],
])('finds %s by its configuration, and gives its addresses', async (_, config, urls) => {
  const pages = Object.keys(urls).map((key) => [key.split('|')[0], page(key.split('|')[1])])
  const { documents } = await read({ ...config, ...Object.fromEntries(pages) })
  const found = Object.fromEntries(documents.map(({ id, url }) => [id, url]))
  expect(pages.map(([name]) => found[name])).toEqual(Object.values(urls))
})

it.each(['https://x.example', 'https://x.example/docs/', 'https://x.example/docs/guide'])(
  'takes %s as the base of a folder inside a site',
  async (baseUrl) => {
    const folder = folderOf({ 'docusaurus.config.ts': '', 'docs/guide/a.md': page(), 'README.md': page() })
    expect((await readFolder(folder, { baseUrl }, ['docs/guide'])).documents[0].url).toBe(
      'https://x.example/docs/guide/a',
    )
    expect((await readFolder(folder, {}, ['README.md'])).documents[0].url).toBe('README.md')
  },
)

it.each([
  ['vitepress', ['top', '_3-deploy', 'next-js-a-b', 'uber', 'uber-1', 'own']],
  ['mkdocs', ['top', '3-deploy', 'nextjs-a_b', 'uber', 'uber_1', 'own']],
  ['docusaurus', [undefined, '3-deploy', 'nextjs--a_b', 'über', 'über-1', 'own']],
])("gives %s's anchors", async (site, anchors) => {
  const headings = ['# Top', '## 3. Deploy', '## Next.js & `a_b`', '## Über', 'Über\n---', '## Other {#own}']
  const { documents } = await read(
    { 'a.md': headings.map((heading) => `${heading}\n\nText.\n\n`).join('') },
    { site },
  )
  expect(sectionsOf(documents[0]).map(({ anchor }) => anchor)).toEqual(anchors)
})

describe("a generator's markup", () => {
  it.each([
    [
      '::: warning Hot\nWait.\n:::\n\n:::tip[Lid]{icon="x"}\nClose it.\n:::',
      'Hot\n\nWait.\n\nLid\n\nClose it.',
    ],
    [
      '!!! note\n\n    Wait.\n\n    === "Linux"\n\n        ```sh\n        # stop\n        ```\n\nDone.',
      'Note\n\nWait.\n\nLinux\n\n```sh\n# stop\n```\n\nDone.',
    ],
    ['> [!TIP]\n> Wait.\n\n[[toc]]\n\n::: tea.brew\n    :docstring:', 'Tip\n\nWait.\n\n`tea.brew`'],
    [
      '::: code-group\n```js{1} twoslash [a.js]\nhidden()\n// ---cut---\nold() // [!code --]\n```\n:::',
      'a.js\n\n```js\n- old()\n```',
    ],
    [
      '{{< tab "Linux" >}}\nSee [it]({{< ref "a b.md" >}}).\n{{< /tab >}}\n{{< highlight sh >}}\n# go\n{{< /highlight >}}',
      'Linux\n\nSee it.\n\n```sh\n# go\n```',
    ],
    [
      '<script setup>\nimport A from "a"\n</script>\n\n<Card title="Tea">\n\nA Map<String, Int> or <your-key>.\n\n</Card>\n\n<Clip id="1" />',
      'Tea\n\nA Map<String, Int> or <your-key>.',
    ],
    [
      '`<Badge />` and `{{< x >}}`\n\n```md\n::: tip\n```\n\nOr:\n\n    !!! note',
      '`<Badge />` and `{{< x >}}`\n\n```md\n::: tip\n```\n\nOr:\n\n```\n!!! note\n```',
    ],
  ])('%j', async (written, shown) => {
    expect(await readText('a.md', written)).toBe(shown)
  })

  it('puts a badge under its heading, and names a parameter', async () => {
    const mdx =
      '## Brew <Badge text="deprecated" /> {#b}\n\n<ParamField query="cups" type="integer" default={2} required>How many.</ParamField>'
    expect((await readSections('a.mdx', mdx)).sections).toMatchObject([
      {
        headings: ['Brew'],
        anchor: 'b',
        text: 'deprecated\n\n`cups` (integer, required, default 2)\n\nHow many.',
      },
    ])
  })

  it("fills in Jekyll's tags only in a Jekyll site", async () => {
    const files = {
      'a.md':
        '---\ntitle: Tea\n---\n{{ page.title }} [x]({{ site.baseurl }}/x){% include a.html %} {% raw %}{{ y }}{% endraw %}',
    }
    expect(sectionsOf((await read(files, { site: 'jekyll' })).documents[0])[0].text).toBe('Tea x {{ y }}')
    expect((await read(files)).documents[0].text).toContain('{{ page.title }}')
  })

  it.each([
    '<A b="',
    '{{< a "',
    '{% raw %}',
    '<script>\n',
    '!!! a\n  ',
    '## a <B text="c"/>',
    '{{ ',
    '<sup>',
    '<math>',
    '# a\n',
  ])('is read in linear time: %j', async (unit) => {
    for (const site of ['jekyll', 'mkdocs', 'vitepress'])
      expect((await read({ 'a.md': `Tea\n\n${unit.repeat(30_000)}` }, { site })).ids).toEqual(['a.md'])
  })
})

it('lays --metadata over what a file says, in either spelling of a field', async () => {
  const { documents } = await read(
    { 'a.md': page('acl.users: [eve]\nteam: x') },
    { metadata: { acl: { users: ['ann'] } } },
  )
  expect(documents[0].metadata).toEqual({ title: 'T', team: 'x', acl: { users: ['ann'] } })
})

it("reads the code in Starlight's component", async () => {
  expect(await readText('a.mdx', 'Run:\n\n<Code code={`npm i tea`} lang="sh" />')).toBe(
    'Run:\n\n```sh\nnpm i tea\n```',
  )
})
