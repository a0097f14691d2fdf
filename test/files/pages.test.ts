import { describe, expect, it } from 'vitest'
import { read, readSections } from './folders.ts'

const textsOf = ({ sections }) => sections.map(({ text }) => text)

describe('Markdown', () => {
  it.each([
    '---\ntitle: Tea\ntags: [hot]\ndate: 2024-03-14\n---\nBrew it.',
    '+++\ntitle = "Tea"\ntags = ["hot"]\ndate = 2024-03-14\n+++\nBrew it.',
  ])('turns front matter into metadata: %j', async (text) => {
    expect(await readSections('a.md', text)).toMatchObject({
      title: 'Tea',
      text: 'Brew it.',
      metadata: { tags: ['hot'], date: '2024-03-14' },
    })
  })

  it('takes the title from the first heading, or else from the name', async () => {
    const { documents } = await read({
      'a.md': '# Green *tea*\n\nBrew it.',
      'oolong_tea.md': '## Brew\n\nHot.',
    })
    expect(documents.map(({ title }) => title)).toEqual(['Green tea', 'oolong tea'])
  })

  it('keeps prose between two rules', async () => {
    expect(textsOf(await readSections('a.md', '---\n\nA motto.\n\n---\n\nTea.'))).toEqual([
      'A motto.\n\nTea.',
    ])
  })

  it('refuses front matter that is broken, or that multiplies itself', async () => {
    const levels = Array.from({ length: 9 }, (_, at) => `k${at + 1}: &k${at + 1} [${`*k${at},`.repeat(9)}]`)
    const { refused } = await read({
      'a.md': '---\ntitle: Tea: a guide\n---\nBrew.',
      'b.md': `---\nk0: &k0 x\n${levels.join('\n')}\n---\nBrew.`,
    })
    expect(refused).toEqual([
      expect.stringMatching(/^a.md: its front matter is not valid YAML: .*line 1/),
      expect.stringMatching(/^b.md: its front matter is not valid YAML/),
    ])
  })

  it("reads MDX without its code, but with components' labels and children", async () => {
    const mdx = [
      "import { Tabs } from 'kit'\nexport const meta = {\n\n  a: 1,\n}",
      '{/* a note to self */}',
      '<Tabs sync={{ a: 1 }}>\n    <Tab label="Linux">\n\n        Use `<Tab>` and apt.\n\n    </Tab>\n</Tabs>',
      "```js\nimport { Tab } from 'kit'\n```",
    ].join('\n\n')
    expect(textsOf(await readSections('a.mdx', mdx))).toEqual([
      "Linux\n\nUse `<Tab>` and apt.\n\n```js\nimport { Tab } from 'kit'\n```",
    ])
  })
})

describe('HTML', () => {
  const head = `<html lang="en"><title>Tea &amp; cake</title><meta name="description" content="How to brew">
    <link rel="canonical" href="https://example.com/tea"><style>p { color: red }</style>`
  const content = `<h1>Tea</h1><p>Brew <b>hot</b>.<script>track()</script><span hidden>unseen</span>
    <section id="water"><h2>Water<a class="headerlink" href="#water">¶</a></h2><p>Use 10<sup>3</sup> ml.</section>`

  it.each([
    `<div>Sign in</div><main><nav>Home</nav>${content}</main><div>Imprint</div>`,
    `<header>Sign in</header><nav>Home</nav><div class="sidebar">More</div>${content}<footer>Imprint</footer>`,
  ])('keeps the content, without navigation or scripts', async (body) => {
    expect(await readSections('a.html', head + body)).toMatchObject({
      title: 'Tea & cake',
      url: 'https://example.com/tea',
      metadata: { lang: 'en', description: 'How to brew' },
      sections: [
        { text: 'Brew hot.', headings: ['Tea'] },
        { text: 'Use 10^3 ml.', headings: ['Tea', 'Water'], anchor: 'water' },
      ],
    })
  })

  it('keeps lists nested, values under their headers, and markup that is text', async () => {
    const html = `<ol start="3"><li>Boil<ul><li>Wait</ul><li>Pour</ol><pre>&lt;script&gt;a &amp;&amp; b</pre>
      <table><tr><th>Tea<th>Time<tr><td rowspan="2">Green<td>1<tr><td>2</table>`
    expect(textsOf(await readSections('a.html', html))[0].split('\n\n')).toEqual([
      '3. Boil\n  - Wait\n4. Pour',
      '```\n<script>a && b\n```',
      '| Tea | Time |\n|-|-|\n| Green | 1 |\n| Green | 2 |',
    ])
  })

  it('refuses a page that is empty until its scripts run', async () => {
    const { refused } = await read({ 'a.html': '<div id="app"></div><script src="app.js"></script>' })
    expect(refused).toEqual([expect.stringContaining('no text until its scripts run')])
  })
})

it.each([
  ['a.html', `${'<div>'.repeat(20_000)}marmalade`],
  ['a.md', `${'>'.repeat(2000)} marmalade`],
  ['b.md', `${'['.repeat(5000)}marmalade`],
  ['a.mdx', `${'<A>'.repeat(5000)}marmalade`],
])('finds the text under deep nesting in %s', async (name, text) => {
  expect(textsOf(await readSections(name, text)).join('')).toContain('marmalade')
})
