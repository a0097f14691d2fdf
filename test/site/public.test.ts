import { appendFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { parse } from 'smol-toml'
import { expect, it, onTestFinished } from 'vitest'
import { OutputFolder } from '../../ops/deploying/output-folder.ts'
import { wranglerConfig } from '../../ops/deploying/wrangler-config.ts'
import { Omissions } from '../../ops/site/omissions.ts'
import { startPreview } from '../../ops/site/preview.ts'
import { PublicContent } from '../../ops/site/public-content.ts'
import { readDocuments } from '../../ops/site/site-documents.ts'
import { IngestReport } from '../../ops/sync/ingest-report.ts'
import { folderOf } from '../files/folders.ts'
import { call, runCli } from '../harness/stack.ts'

const page = (frontMatter) => `---\n${frontMatter}\n---\nUnseen.`

async function publish(files, { paths = ['.'], columns = {}, drafts = false } = {}) {
  const folder = folderOf(files)
  const omissions = new Omissions()
  const report = new IngestReport()
  const options = {
    columns,
    chunksMax: 100,
    loadTokenizer: async () => ({ count: (text) => text.split(' ').length, textTokensMax: 200 }),
    publicContent: new PublicContent({ drafts, namedMetadata: columns.metadata }, omissions),
  }
  const roots = paths.map((path) => join(folder, path))
  const documents = await readDocuments(roots, options, report)
  expect(report.refused).toEqual([])
  return { documents, ids: documents.map(({ id }) => id), ...omissions.toJSON() }
}

it.each([
  ...[
    'draft: true',
    'Draft: "yes"',
    'published: false',
    'published: no',
    'noindex: true',
    'robots: noindex, nofollow',
    'unlisted: true',
    'status: draft',
    'visibility: internal',
    'search: false',
    'search: {exclude: true}',
    'pagefind: false',
    'build: {render: never}',
    'head: [[meta, {name: robots, content: noindex}]]',
    'password: open sesame',
    'publishDate: 2999-01-01',
    'expiryDate: 2001-01-01',
  ].map((mark) => ['a.md', page(mark)]),
  ['a.md', '+++\ndraft = true\n+++\nUnseen.'],
  ['a.html', page('published: false')],
  ['a.html', '<meta name="ROBOTS" content="NOINDEX"><meta name="ROBOTS" content="nofollow"><p>Unseen.'],
  ['_drafts/a.md', 'Unseen.'],
  ['blog/drafts/a.md', 'Unseen.'],
  ['a.csv', 'text,Draft\nUnseen.,TRUE\n'],
  ['a.jsonl', '{"text": "Unseen.", "metadata": {"published": false}}'],
  ['a.json', '{"draft": true, "documents": [{"text": "Unseen."}]}'],
])('leaves out and lists %s that holds %j, unless drafts are asked for', async (name, text) => {
  expect(await publish({ [name]: text })).toMatchObject({
    ids: [],
    leftOut: [{ path: expect.stringContaining(name), reason: expect.stringContaining('--drafts') }],
  })
  expect((await publish({ [name]: text }, { drafts: true })).ids).toHaveLength(1)
})

it('keeps what says that it is published', async () => {
  const marks = 'draft: false\npublished: 2020-01-01\nrobots: index\nstatus: stable\nseo: {noindex: false}'
  const files = {
    'a.md': page(`${marks}\ndate: 2020-01-01`),
    'b.csv': 'id,text,draft,date\nb,Gig.,,2999-01-01\n',
  }
  expect(await publish(files)).toMatchObject({ ids: ['a.md', 'b'], leftOut: [] })
})

it("leaves out a section whose index cascades a draft's mark", async () => {
  const files = { 'new/1.md': 'A.', 'new/_index.md': page('cascade: {draft: true}'), 'news/b.md': 'B.' }
  expect((await publish(files)).ids).toEqual(['news/b.md'])
})

it('leaves out data and configuration, also with drafts and when a shell names each file', async () => {
  const files = {
    'config.json': '{"database": {"pass": "hunter2"}}',
    'keys.json': '["hunter2"]',
    'staff.csv': 'name,login\nAda,hunter2\nBo,hunter2\n',
    'passwords.txt': 'hunter2',
    'local.txt': '# Mine\nHOST=db\nexport DB_PASSWORD=hunter2\n',
    'help.txt': 'Forgot your password: ask us.\nWe are glad to help.',
  }
  const result = await publish(files, { paths: Object.keys(files), drafts: true })
  expect(result).toMatchObject({ ids: ['help.txt'], leftOutCount: 5 })
  const chosen = await publish({ 'staff.csv': files['staff.csv'] }, { columns: { text: ['name'] } })
  expect(chosen.ids).toHaveLength(2)
  expect(JSON.stringify(chosen.documents)).not.toContain('hunter2')
})

it('publishes only the metadata that is for display, or is named', async () => {
  const files = {
    'a.md': page('tags: [tea]\nroom: kitchen\napi_key: k\nauthor: {name: Ada, email: e}'),
    'b.jsonl': '{"text": "B.", "metadata": {"Description": "d", "owner": 7}}',
  }
  const metadataIn = ({ documents }) => documents.map(({ fields }) => fields.metadata)
  const usual = await publish(files)
  expect(metadataIn(usual)).toEqual([
    { path: 'a.md', folder: '', tags: ['tea'] },
    { path: 'b.jsonl', folder: '', Description: 'd' },
  ])
  expect(usual.metadataLeftOut).toEqual(['api_key', 'author', 'owner', 'room'])
  const named = await publish(files, { columns: { metadata: ['Room'] } })
  expect(metadataIn(named)[0]).toEqual({ path: 'a.md', folder: '', tags: ['tea'], room: 'kitchen' })
})

it("leaves out comments, but not a code sample's", async () => {
  const comments = [
    'Tea. <!-- unseen -->',
    '<!--\nunseen\n\nunseen\n-->',
    '[//]: # (unseen)',
    '{% comment %}\nunseen\n\n```\nunseen\n{% endcomment %}',
    '```\n{% comment %}shown{% endcomment %}\n```',
  ]
  const { documents } = await publish({ 'a.md': comments.join('\n\n'), 'b.mdx': 'Tea. {/* unseen */}' })
  expect(JSON.stringify(documents)).not.toContain('unseen')
  expect(JSON.stringify(documents)).toContain('shown')
})

it.each([
  ['a.md', '<div hidden>unseen</div>\n\nshown'],
  [
    'a.md',
    '<DIV Hidden>\n\n# unseen\n\n<div>\n\n- unseen\n\n</div>\n\n```\nunseen </div>\n```\n\n</div>\n\nshown',
  ],
  ['a.md', '<div style="display : none">\n\n| unseen |\n|-|\n\nunseen</div>\n\nshown'],
  ['a.md', '# Tea <span hidden>unseen</span>\n\n<span hidden>unseen `</span>` unseen</span> shown'],
  ['a.md', 'Tea <span style="visibility:hidden">unseen\n\nshown'],
  ['a.md', '| Tea |\n|-|\n| <i hidden>unseen</i> shown |'],
  ['a.md', '<ul><li hidden>unseen<li>shown</ul>'],
  ['a.md', '<ul>\n<li hidden>\n\nunseen\n\n</li>\n<li>shown</li>\n</ul>'],
  ['a.md', '<img hidden alt="unseen">\n\nshown'],
  ['a.md', '<div>\n<!-- unseen\n\nunseen\n\n-->\n</div>\n\nshown'],
  ['a.md', 'Write `<div hidden>`, or \\<div hidden>:\n\n    <div hidden>\n\n```\n<div hidden>shown\n```'],
  ['a.md', '<div role="tabpanel" hidden>\n\n<b title="not hidden" aria-hidden="true">shown</b>\n\n</div>'],
  ['a.mdx', "<div style={{ display: 'none' }}>\n\nunseen\n\n</div>\n\nshown"],
  ['a.html', '---\ntitle: Tea\n---\n<p>{% comment %}unseen{% endcomment %}shown'],
  ['a.html', '<body style="visibility: hidden"><p style="DISPLAY:  none">unseen<p>shown'],
  ['a.jsonl', '{"html": "<p hidden>unseen</p><p>shown"}'],
  ['a.rst', '.. unseen: unseen\n   unseen\n\n   unseen\n\nshown'],
  ['a.rst', '..\n   unseen\n\n.. todo:: unseen\n\n.. note::\n\n   .. unseen\n\n   shown'],
  ['a.rst', 'Tea.\n\n..\n\n   shown'],
  ['a.rst', 'Write::\n\n   .. shown\n\n.. unseen'],
  ['a.rst', '.. code-block:: rst\n\n   .. shown\n\n.. unseen'],
  ['a.rst', '.. [1] shown'],
  ['a.adoc', '// unseen\n////\nunseen\n\n----\n////\nshown'],
  ['a.adoc', '[comment]\nunseen\nunseen\n\n[comment]\n--\nunseen\n\nunseen\n--\nshown'],
  ['a.adoc', 'Kettles\n-------\n// unseen\n\n[source,js]\n----\n// shown\n----\n// unseen'],
  ['a.adoc', '= Tea\n:api-key: unseen\n:brand: shown\n\nBuy {brand}.'],
])('publishes only what a reader sees of %s: %j', async (name, text) => {
  const published = JSON.stringify((await publish({ [name]: text })).documents)
  expect(published).not.toContain('unseen')
  expect(published).toContain('shown')
})

it.each([
  [
    '.vitepress/config.ts',
    "export default { srcExclude: ['inner/**', '**/TODO.md'] }",
    'a.md',
    ['inner/b.md', 'c/TODO.md'],
  ],
  [
    'mkdocs.yml',
    'exclude_docs: |\n  inner/\ndraft_docs: "*_wip.md"',
    'docs/a.md',
    ['docs/x/inner/b.md', 'docs/c_wip.md'],
  ],
  [
    'docusaurus.config.js',
    "x = { docs: { exclude: ['inner/**'] } }",
    'docs/a.md',
    ['docs/inner/b.md', 'docs/_part.md'],
  ],
  [
    'hugo.toml',
    'baseURL = "/"\nignoreFiles = ["wip"]',
    'content/a/index.md',
    ['content/a/part.md', 'content/wip.md'],
  ],
  [
    '_config.yml',
    'exclude: [inner/]\ncollections: {notes: {}}\ndefaults: [{scope: {path: wip}, values: {published: false}}]',
    'a.md',
    ['inner/b.md', '_notes/c.md', 'wip/d.md', '_posts/2099-01-01-e.md'],
  ],
])('publishes no file that the site of %s leaves out', async (name, config, shown, excluded) => {
  const pages = Object.fromEntries([shown, ...excluded].map((path) => [path, 'Text.']))
  expect((await publish({ [name]: config, ...pages })).documents.map(({ id }) => id)).toEqual([shown])
})

it('keeps no trace of what it left out in any file, over an earlier build, and serves no file', async () => {
  const cwd = folderOf({
    'docs/kettle.md': '---\ntags: [tea]\napi_key: zqxsecret\n---\nDescale the kettle.',
    'docs/launch.md': '---\ndraft: true\n---\nThe zqxsecret kettle.',
    'docs/config.json': '{"password": "zqxsecret"}',
  })
  const filesThatTell = () =>
    readdirSync(join(cwd, 'site'), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .filter((entry) => readFileSync(join(entry.parentPath, entry.name)).includes('zqxsecret'))
  await runCli(['build', 'docs', '--out', 'site'], { cwd })
  expect(filesThatTell()).not.toEqual([])

  const { code, stderr } = await runCli(['build', 'docs', '--out', 'site', '--public'], { cwd })
  expect(code).toBe(0)
  expect(stderr).toMatch(
    /Left out docs.config\.json: .*\nLeft out docs.launch\.md: .*\nLeft out the metadata api_key\./,
  )
  expect(filesThatTell()).toEqual([])

  appendFileSync(join(cwd, 'site/wrangler.toml'), '[vars.NEARSIDE_EDGE]\nlogLevel = "error"\n')
  const { url, close } = await startPreview(join(cwd, 'site'), 0)
  onTestFinished(close)
  const { body } = await call(`${url}/v1/search`, null, { query: 'kettle', mode: 'keyword' })
  expect(body.candidates.map(({ documentId, metadata }) => [documentId, metadata])).toEqual([
    ['kettle.md', { path: 'kettle.md', folder: '', tags: ['tea'] }],
  ])
  for (const name of readdirSync(join(cwd, 'site/assets'), { recursive: true }))
    expect((await call(`${url}/${name}`, null)).status, name).toBe(404)
})

it("turns preview URLs off and logs on, in an earlier build's folder too, unless its owner has chosen", async () => {
  const output = new OutputFolder(folderOf({}), 'site')
  const first = wranglerConfig(output, {})
  const rebuiltFrom = (text) => {
    writeFileSync(output.path('wrangler.toml'), text)
    return wranglerConfig(output, {})
  }
  const defaults = { preview_urls: false, observability: { enabled: true } }
  expect(parse(first)).toMatchObject(defaults)
  expect(rebuiltFrom(first)).toBe(first)
  const without = first.replace('preview_urls = false', '').replace(/\[observability\].*/s, '')
  expect(parse(rebuiltFrom(`${without}[vars]\nA = "b"`))).toMatchObject({ ...defaults, vars: { A: 'b' } })
  expect(parse(rebuiltFrom(`preview_urls = true\n${without}[observability]\nenabled = false`))).toMatchObject(
    {
      preview_urls: true,
      observability: { enabled: false },
    },
  )
})
