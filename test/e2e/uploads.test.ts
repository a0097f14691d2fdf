import { deflateSync } from 'node:zlib'
import { afterAll, expect, it } from 'vitest'
import { FileBytes } from '../../documents/formats/file-bytes.ts'
import { ReaderPool } from '../../documents/isolation/reader-pool.ts'
import { NearsideClient } from '../../shared/client/index.ts'
import { docxOf, linesFrom, pdfOf, wordParagraph, xlsxOf } from '../harness/binary-files.ts'
import { readMetric } from '../harness/processes.ts'
import { startTestStack } from '../harness/stack.ts'

const stack = await startTestStack()
afterAll(() => stack.close())
const { edges, ingest: ingestUrl } = stack.addresses

async function backEnd(tenant) {
  const client = new NearsideClient({ ingestUrl, token: await stack.token(tenant) })
  async function seenBy(user, region = 'eu') {
    const token = await stack.token(tenant, ['query'], user ? { filter: { acl: user } } : {})
    const { writeToken } = await client.write([])
    const { candidates } = await new NearsideClient({ edgeUrl: edges[region], token }).search({
      query: 'kettle',
      writeToken,
      budgetMs: 60_000,
    })
    return [...new Set(candidates.map(({ documentId }) => documentId))].sort()
  }
  return { client, seenBy }
}

const statuses = ({ results }) => results.map(({ id, status }) => `${id} ${status}`)
const embedded = () => readMetric(ingestUrl, 'nearside_ingest_chunks_total{vector="embedded"')

it('gives each file to the users in its ACL, and a PATCH reverses that without embedding', async () => {
  const { client, seenBy } = await backEnd('acl')
  const metadata = { acl: ['ann'], kind: 'manual' }
  await client.putFile('a.pdf', pdfOf([linesFrom(700, ['Descale the kettle.'])]), { metadata, title: 'Care' })
  const type = 'application/vnd.openxmlformats-officedocument.wordprocessingml.document'
  await client.putFile('b', new Blob([docxOf(wordParagraph('Fill the kettle.'))], { type }), { metadata })
  const rows = [
    ['id', 'text', 'acl'],
    [7, 'A kettle costs 20.', 'bob'],
  ]
  await client.putFile('c.xlsx', xlsxOf({ Prices: { rows } }), { metadata })
  const ids = ['a.pdf', 'b', 'c.xlsx#Prices/7']
  expect([await seenBy('ann'), await seenBy('bob')]).toEqual([ids, []])

  const before = await embedded()
  await client.patchDocument('a.pdf', { metadata: { acl: ['bob'], kind: null }, url: 'https://x.example/a' })
  for (const id of ['b', 'c.xlsx'])
    await client.patchFile(id, { metadata: { acl: ['bob'] }, regions: ['eu'] })
  expect([await seenBy('ann'), await seenBy('bob'), await seenBy('bob', 'apac')]).toEqual([
    [],
    ids,
    ['a.pdf'],
  ])
  expect([before > 0, await embedded()]).toEqual([true, before])
  const stored = await client.getDocument('a.pdf')
  expect(stored).toMatchObject({
    title: 'Care',
    url: 'https://x.example/a',
    text: expect.stringContaining('Descale'),
  })
  expect(stored.metadata).toEqual({ acl: ['bob'], path: 'a.pdf', folder: '' })
})

it('refuses a patch that is empty, stale or about nothing', async () => {
  const { client } = await backEnd('patches')
  const { etag } = await client.putDocument({ id: 'a', text: 'Kettle.' })
  await client.patchDocument('a', { url: '/a' }, { ifMatch: etag })
  const codes = await Promise.all(
    [
      client.patchDocument('a', { url: '/b' }, { ifMatch: etag }),
      client.patchDocument('a', {}),
      client.patchDocument('a', { text: 'x' }),
      client.patchDocument('a', { regions: null }),
      client.patchDocument('a', { regions: ['mars'] }),
      client.patchDocument('b', { url: '/b' }),
      client.patchFile('b', { url: '/b' }),
    ].map((call) => call.catch(({ code }) => code)),
  )
  expect(codes).toEqual([
    'precondition_failed',
    ...Array(3).fill('invalid_request'),
    'unknown_region',
    'not_found',
    'not_found',
  ])
})

it("replaces a table's rows, and keeps new ones in its regions", async () => {
  const { client, seenBy } = await backEnd('rows')
  const csvOf = (...ids) => `id,text\n${ids.map((id) => `${id},Kettle ${id}`).join('\n')}`
  await client.putFile('other.csv', csvOf(1), { regions: ['eu'] })
  await client.putFile('t', csvOf(1, 2), { regions: ['eu'], contentType: 'text/csv', version: 1 })
  const put = (text, version, contentType = 'text/csv') => client.putFile('t', text, { contentType, version })
  expect(statuses(await put(csvOf(2, 3), 2))).toEqual(['t#2 applied', 't#3 applied', 't#1 applied'])
  expect([await seenBy(null), await seenBy(null, 'apac')]).toEqual([['other.csv#1', 't#2', 't#3'], []])
  expect(statuses(await put(csvOf(9), 1))).toEqual(['t stale'])

  const partly = await put(`${csvOf(2)}\n3,a,b`, 3)
  expect(partly).toMatchObject({
    results: [{ id: 't#2' }, { error: { detail: expect.stringContaining('line 3') } }],
    warnings: [expect.stringContaining('kept')],
  })
  await put('A kettle.', 4, 'text/plain')
  expect([await seenBy(null), await seenBy(null, 'apac')]).toEqual([['other.csv#1', 't'], []])
  await Promise.all([client.deleteFile('t'), client.deleteFile('other.csv')])
  expect(await seenBy(null)).toEqual([])
})

it("loses no row to one that is rejected, and holds those that it keeps to the upload's ACL", async () => {
  const { client, seenBy } = await backEnd('kept')
  const put = (rows, acl) => client.putFile('t.csv', `text,regions\n${rows}`, { metadata: { acl } })
  await put('Kettle A,eu\nKettle B,eu\nKettle C,eu', 'ann')
  expect(statuses(await put('Kettle B,eu\nKettle C,europe', 'bob'))).toEqual([
    't.csv#1 applied',
    't.csv#2 rejected',
  ])
  expect([await seenBy('ann'), await seenBy('bob')]).toEqual([[], ['t.csv#1', 't.csv#2', 't.csv#3']])
})

it("counts an edited row as its file's, also behind a document with the file's id", async () => {
  const { client, seenBy } = await backEnd('edited')
  await client.putFile('t.csv', 'id,text\n1,Kettle\n2,Kettle')
  await client.putDocument({ id: 't.csv#1', text: 'A new kettle' })
  await client.putDocument({ id: 't.csv', text: 'About kettles' })
  await client.deleteFile('t.csv')
  expect(await seenBy(null)).toEqual([])
})

it("lets a table's PATCH outrank older uploads, and widen no row's own regions", async () => {
  const { client, seenBy } = await backEnd('patched')
  const csv = 'id,text,regions\n1,Kettle,eu\n2,Kettle,apac'
  await client.putFile('t.csv', csv, { version: 5 })
  await client.patchFile('t.csv', { regions: ['eu', 'apac'], version: 9 })
  expect(statuses(await client.putFile('t.csv', `${csv}\n3,Kettle,eu`, { version: 7 }))).toEqual([
    't.csv stale',
  ])
  await expect(client.putFile('t.csv', 'id,text\n3,Kettle', { version: 9 })).rejects.toThrow('other rows')
  await expect(client.patchFile('t.csv', { regions: ['eu'] })).rejects.toThrow('confined to apac')
  expect([await seenBy(null), await seenBy(null, 'apac')]).toEqual([['t.csv#1'], ['t.csv#2']])
})

it('says why a file is refused, and keeps the one before', async () => {
  const { client, seenBy } = await backEnd('bad')
  await client.putFile('a.pdf', pdfOf([linesFrom(700, ['A kettle.'])]))
  for (const [id, content, options, status, cause] of [
    ['a.pdf', pdfOf(['scan']), {}, 422, 'OCR'],
    ['a.pdf', pdfOf([linesFrom(700, ['x'])], { locked: true }), {}, 422, 'encrypted'],
    ['a.pdf', 'Sign in', {}, 422, 'not a PDF'],
    ['a.pdf', new Uint8Array(33 * 2 ** 20), {}, 413, 'batchBytesMax'],
    ['a.pdf', 'x', { contentType: 'multipart/form-data' }, 415, 'not a form'],
    ['a.pdf', 'x', { regions: [] }, 400, 'regions'],
    ['a.pdf', 'x', { regions: ['mars'] }, 400, 'mars'],
    ['a.pdf', 'x', { metadata: null }, 400, 'metadata'],
    ['a.csv', '1,2\n3,4', {}, 422, '?headerLine='],
    ['a.txt', ' ', {}, 422, 'empty'],
    ['a.exe', 'x', {}, 415, 'XLSX'],
  ])
    await expect(client.putFile(id, content, options)).rejects.toMatchObject({
      status,
      message: expect.stringContaining(cause),
    })
  expect(await seenBy(null)).toEqual(['a.pdf'])
})

it('ends a reader that swells or takes too long, and reads on', async () => {
  const read = async (pool, bytes) =>
    (await pool.extract(new FileBytes('a', bytes), 'pdf', {}).next()).value.document.text
  const good = pdfOf([linesFrom(700, ['A kettle.'])])
  const stream = deflateSync(deflateSync(Buffer.alloc(200 * 2 ** 20, ' '), { level: 1 })).toString('latin1')
  const bomb = Buffer.from(
    good
      .toString('latin1')
      .replace(
        /\/Length \d+ >>\nstream\n.*/,
        () => `/Filter [/Fl /Fl] /Length ${stream.length} >>\nstream\n${stream}`,
      ),
    'latin1',
  )
  const small = new ReaderPool({ timeMsMax: 100_000, memoryBytesMax: 256 * 2 ** 20 })
  await expect(read(small, bomb)).rejects.toThrow('more than 256 MiB of memory')
  expect(await read(small, good)).toContain('A kettle.')
  await expect(read(new ReaderPool({ timeMsMax: 1, memoryBytesMax: 2 ** 30 }), good)).rejects.toThrow(
    'more than 0.001 s',
  )
})
