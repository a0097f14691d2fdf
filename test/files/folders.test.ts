import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { describe, expect, it } from 'vitest'
import { inScope, sourceName } from '../../documents/sources/source-name.ts'
import { DEFAULT_LIMITS } from '../../shared/wire/limits.ts'
import { folderOf, read, readFolder } from './folders.ts'

const filled = (...names) => Object.fromEntries(names.map((name) => [name, 'Tea.']))

describe('ids', () => {
  it('are paths inside the folder, with accents composed', async () => {
    expect((await read(filled('b/c.md', 'a.txt', 'cafe\u0301.md'))).ids).toEqual([
      'a.txt',
      'b/c.md',
      'café.md',
    ])
  })

  it('tell apart two folders that each have an index.md, and two tables that each have a row 1', async () => {
    const table = 'id,text\n1,Tea\n'
    const folder = folderOf({ ...filled('a/index.md', 'b/index.md'), 'b/x.csv': table, 'b/y.csv': table })
    const { ids, documents } = await readFolder(folder, {}, ['a', 'b'])
    expect(ids).toEqual(['index.md', 'b/index.md', '1', 'b/y.csv#1'])
    expect(documents[1].url).toBe('b/index.md')
  })

  it('come once for a file that is named twice', async () => {
    expect((await readFolder(folderOf(filled('a/b.md')), {}, ['.', 'a', 'a/b.md'])).ids).toEqual(['a/b.md'])
  })
})

describe('links', () => {
  const permalink = (path) => `---\npermalink: ${path}\n---\nTea.`
  const baseUrl = 'https://example.com/docs'

  it.each([
    ['a b/c#1.md', 'Tea.', {}, 'a%20b/c%231.md'],
    ['a.md', 'Tea.', { baseUrl: `${baseUrl}/` }, `${baseUrl}/a.md`],
    ['a/index.md', 'Tea.', { baseUrl, cleanUrls: true }, `${baseUrl}/a/`],
    ['a.md', permalink('/tea/'), { baseUrl }, `${baseUrl}/a.md`],
    ['a.md', permalink('/tea/'), { baseUrl, cleanUrls: true }, `${baseUrl}/tea/`],
    ['a.md', permalink('/docs/tea/'), { baseUrl, cleanUrls: true }, `${baseUrl}/tea/`],
    ['a.md', permalink('/:year/:title'), { baseUrl, cleanUrls: true }, `${baseUrl}/a`],
    ['a.csv', 'text,url\nTea,tea.html', { baseUrl }, `${baseUrl}/tea.html`],
    ['a.csv', 'text,url\nTea,https://example.org/', { baseUrl }, 'https://example.org/'],
  ])('of %s holding %j with %j lead to %s', async (name, text, options, url) => {
    expect((await read({ [name]: text }, options)).documents[0].url).toBe(url)
  })
})

describe('ignore files', () => {
  it('apply as in git: nested, anchored and negated', async () => {
    const { ids } = await read({
      ...filled('a.md', 'a.txt', 'top.md', 'build/b.md', 'sub/top.md', 'sub/keep.txt', 'sub/draft.md'),
      '.gitignore': '\ufeff*.txt\r\n/top.md\r\nbuild/\r\n',
      'sub/.gitignore': '!keep.txt',
      'sub/.nearsideignore': 'draft.md',
    })
    expect(ids).toEqual(['a.md', 'sub/keep.txt', 'sub/top.md'])
  })

  it.each([
    ['private.md', ['public.md']],
    ['out/\nprivate.md', ['public.md']],
    ['out/[[]v1]/*\n!public.md', ['public.md']],
    ['*\n!public.md', ['public.md']],
  ])('at the top of the repository apply inside the folder named: %j', async (rules, ids) => {
    const folder = folderOf({
      ...filled('.git/HEAD', 'out/[v1]/public.md', 'out/[v1]/private.md'),
      '.gitignore': rules,
    })
    expect((await readFolder(folder, {}, ['out/[v1]'])).ids).toEqual(ids)
  })

  it('give way to the flag, and to a file that is named', async () => {
    const folder = folderOf({ ...filled('a.md'), '.gitignore': '*' })
    expect((await readFolder(folder)).ids).toEqual([])
    expect((await readFolder(folder, { ignore: false })).ids).toEqual(['a.md'])
    expect((await readFolder(folder, {}, ['a.md'])).ids).toEqual(['a.md'])
  })
})

it.each([
  ['*.txt', ['a.md', 'old/b.md', 'sub/old/c.md']],
  ['old', ['a.md', 'sub/d.txt']],
  ['./old/**', ['a.md', 'sub/d.txt', 'sub/old/c.md']],
])('excludes %s', async (glob, ids) => {
  const files = filled('a.md', 'old/b.md', 'sub/old/c.md', 'sub/d.txt')
  expect((await read(files, { exclude: [glob] })).ids).toEqual(ids)
})

it('says what it skips, apart from clutter', async () => {
  const clutter = filled('.env.txt', '~$a.docx', 'node_modules/a/readme.md')
  const others = filled('a.zip', 'b.xls', 'credentials.json', 'package.json')
  expect(await read({ ...clutter, ...others, 'empty.md': '\n' })).toMatchObject({
    ids: [],
    refused: [],
    skipped: [
      'a.zip: archives are not opened; unpack it first',
      'b.xls: .xls files are not read; save it as DOCX, XLSX, PPTX or PDF',
      'credentials.json: its name suggests secrets; name it directly to ingest it',
      'package.json: it configures a project; name it directly to ingest it',
      'empty.md: it is empty',
    ],
  })
})

it('follows links only when asked, and not round a loop', async () => {
  const folder = folderOf(filled('docs/a.md', 'outside/b.md'))
  symlinkSync(join(folder, 'outside'), join(folder, 'docs/out'))
  symlinkSync(join(folder, 'docs'), join(folder, 'docs/loop'))
  expect((await readFolder(folder, {}, ['docs'])).ids).toEqual(['a.md'])
  expect((await readFolder(folder, { followLinks: true }, ['docs'])).ids).toEqual(['a.md', 'out/b.md'])
})

describe('limits', () => {
  it('admit folders 64 deep, and no deeper', async () => {
    const { ids, refused } = await read(filled(`${'d/'.repeat(64)}a.md`, `${'d/'.repeat(65)}b.md`))
    expect(ids).toEqual([`${'d/'.repeat(64)}a.md`])
    expect(refused).toEqual([expect.stringContaining('more than 64 folders deep')])
  })

  it('stop a gzip bomb, and name a gzip file that is cut short', async () => {
    const bomb = Buffer.concat(Array(80).fill(gzipSync('a'.repeat(2 ** 20))))
    const cut = gzipSync('Tea. '.repeat(100)).subarray(0, 20)
    expect((await read({ 'bomb.jsonl.gz': bomb, 'cut.txt.gz': cut })).refused).toEqual([
      expect.stringContaining('bomb.jsonl.gz: it expands more than 200 times'),
      expect.stringContaining('cut.txt.gz: it is not a whole gzip file'),
    ])
  })

  it('admit a text of exactly the limit, counted in bytes', async () => {
    const limits = { ...DEFAULT_LIMITS, documentBytesMax: 6 }
    expect(await read({ 'a.txt': '茶茶', 'b.txt': '茶茶.' }, { limits })).toMatchObject({
      ids: ['a.txt'],
      refused: ['b.txt: its text is 7 bytes, over the limit of 6; split it'],
    })
  })
})

it('names sources in the stored form, where no folder covers another', () => {
  expect(sourceName('/srv/docs', 'a/b.md')).toBe('files:/srv/docs#a/b.md')
  const scope = { source: sourceName('/srv/docs', ''), isFolder: true }
  const roots = ['/srv/docs', '/srv/docs-old', '/srv/docs#2', '/srv/docs/sub']
  expect(roots.filter((root) => inScope(sourceName(root, 'a.md'), scope))).toEqual(['/srv/docs'])
})
