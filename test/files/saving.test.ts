import { gzipSync } from 'node:zlib'
import { describe, expect, it } from 'vitest'
import { read } from './folders.ts'

const PHRASE = 'Crème brûlée – “süß” for 3 €.'

const SAMPLES = {
  'a.md': `---\ntitle: Café\n---\n\n## Brew\n\n${PHRASE}\n\n\`\`\`sh\nbrew\n\`\`\`\n`,
  'a.mdx': `import X from 'x'\n\n<X>\n  ${PHRASE}\n</X>\n\n:::note\nMind it.\n:::\n`,
  'a.html': `<title>Café</title>\n<p>${PHRASE}</p>\n<pre>one\ntwo</pre>\n`,
  'a.txt': `Café\n\n${PHRASE}\nA second line.\n`,
  'a.csv': `id,text,shelf\nk,"${PHRASE}\nA second line.",Küche\n`,
  'a.tsv': `id\ttext\tshelf\nk\t${PHRASE}\tKüche\n`,
  'a.json': `[\n{"id": "k", "text": "${PHRASE}"}\n]\n`,
  'a.jsonl': `{"id": "k", "text": "${PHRASE}"}\n{"id": "l", "text": "Two"}\n`,
}

const BEYOND_LATIN_1 = { '€': '\x80', '“': '\x93', '”': '\x94', '–': '\x96' }
const utf16 = (text) => Buffer.from(text, 'utf16le')

const WAYS = {
  'with a byte-order mark': (text) => `\ufeff${text}`,
  'as UTF-16': (text) => utf16(`\ufeff${text}`),
  'as big-endian UTF-16': (text) => utf16(`\ufeff${text}`).swap16(),
  'as UTF-16 without a mark': utf16,
  'as Windows-1252': (text) =>
    Buffer.from(
      text.replace(/[€“”–]/g, (char) => BEYOND_LATIN_1[char]),
      'latin1',
    ),
  'with CRLF': (text) => text.replaceAll('\n', '\r\n'),
  'with CR': (text) => text.replaceAll('\n', '\r'),
  'without a last line break': (text) => text.trimEnd(),
  'with empty lines at the end': (text) => `${text}\n\n \n`,
}

const withoutNames = ({ documents }) =>
  documents.map(({ text, format, metadata }) => [text, format, metadata])

describe.each(Object.entries(SAMPLES))('%s', (name, text) => {
  it.each(Object.entries(WAYS))('reads the same when saved %s', async (_, save) => {
    const clean = await read({ [name]: text })
    expect(clean.documents[0].text).toContain(PHRASE)
    expect(await read({ [name]: save(text) })).toEqual(clean)
  })

  it('reads the same with an upper-case extension, and gzipped', async () => {
    const clean = withoutNames(await read({ [name]: text }))
    expect(withoutNames(await read({ [name.toUpperCase()]: text }))).toEqual(clean)
    expect(withoutNames(await read({ [`${name}.gz`]: gzipSync(text) }))).toEqual(clean)
  })
})

it.each(['a.md', 'a.mdx', 'a.txt'])('reads %s the same with spaces at the ends of lines', async (name) => {
  const padded = SAMPLES[name].replaceAll('\n', '  \n')
  expect(await read({ [name]: padded })).toEqual(await read({ [name]: SAMPLES[name] }))
})

it('lets an accent far into a file decide its encoding', async () => {
  const { documents } = await read({ 'a.txt': Buffer.from(`${'plain\n'.repeat(40_000)}café`, 'latin1') })
  expect(documents[0].text.slice(-4)).toBe('café')
})

it('reads a character and a CRLF that straddle two reads', async () => {
  const text = `${'a'.repeat(65_535)}\r\n${'b'.repeat(65_534)}茶`
  expect((await read({ 'a.txt': text })).documents[0].text).toBe(text.replace('\r', ''))
})

it("leaves out a terminal's colours", async () => {
  const { documents } = await read({ 'a.txt': '\x1b[1;32mpassed\x1b[0m [12m]' })
  expect(documents[0].text).toBe('passed [12m]')
})

describe('an encoding that cannot be told', () => {
  const cyrillic = Buffer.from('cff0e8e2e5f220ece8f0', 'hex')

  it('is refused with the remedy, which works', async () => {
    expect((await read({ 'a.txt': cyrillic })).refused).toEqual([
      expect.stringMatching(/^a.txt: .*--encoding/),
    ])
    const { documents } = await read({ 'a.txt': cyrillic, 'b.txt': 'süß' }, { encoding: 'windows-1251' })
    expect(documents.map(({ text }) => text)).toEqual(['Привет мир', 'süß'])
  })

  it('is taken from the page that declares it', async () => {
    const page = Buffer.concat([Buffer.from('<meta charset="windows-1251"><p>'), cyrillic])
    expect((await read({ 'a.html': page })).documents[0].text).toContain('Привет мир')
  })

  it.each([
    ['mixes UTF-8', Buffer.concat([Buffer.from('süß café '), Buffer.from('né', 'latin1')])],
    ['UTF-32', Buffer.from('fffe000061000000', 'hex')],
    ['binary data', Buffer.from(Array.from({ length: 999 }, (_, at) => (at * 7) % 256))],
  ])('says "%s"', async (cause, bytes) => {
    expect((await read({ 'a.txt': bytes })).refused).toEqual([expect.stringContaining(cause)])
  })
})
