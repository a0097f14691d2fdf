import { mkdirSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { afterAll, expect, it } from 'vitest'
import { readQueries } from '../../cli/admin/query-file.ts'
import { temporaryFolder } from '../harness/stack.ts'

const folder = temporaryFolder()
afterAll(() => rmSync(folder, { recursive: true }))

function file(name: string, content: string | Buffer) {
  const path = join(folder, name)
  mkdirSync(dirname(path), { recursive: true })
  writeFileSync(path, content)
  return path
}

it('reads a query from each line, however the file was saved', async () => {
  const text = '\ufeffcafé hours\r\n\r\n{braces} too\r\n'
  for (const encoding of ['utf8', 'utf16le'] as const) {
    const queries = await readQueries(file('queries.txt', Buffer.from(text, encoding)))
    expect(queries).toEqual([{ text: 'café hours' }, { text: '{braces} too' }])
  }
})

it('takes labels from the lines, or from a collection', async () => {
  const inline = file(
    'own.jsonl',
    '{"query":"a","relevant":["x",7]}\n{"text":"b","relevant":{"y":2}}\n{"query":"c"}',
  )
  expect(
    (await readQueries(inline)).map(({ judgements }) => judgements && Object.fromEntries(judgements)),
  ).toEqual([{ x: 1, 7: 1 }, { y: 2 }, undefined])
  const queries = file('beir/queries.jsonl', '{"_id":"1","text":"train"}\n{"_id":"2","text":"test"}')
  file('beir/qrels/test.tsv', 'query-id\tcorpus-id\tscore\n2\tx\t1')
  for (const path of [queries, dirname(queries)])
    expect(await readQueries(path)).toEqual([{ id: '2', text: 'test', judgements: new Map([['x', 1]]) }])
})

it('keeps every digit of a 64-bit id', async () => {
  const path = file('wide.jsonl', '{"id":9007199254740993,"query":"a","relevant":[1234567890123456789]}')
  expect(await readQueries(path)).toEqual([
    { id: '9007199254740993', text: 'a', judgements: new Map([['1234567890123456789', 1]]) },
  ])
})

it('names what is wrong', async () => {
  await expect(readQueries(file('bad.jsonl', '{"query":"a"}\n{"q":"b"}'))).rejects.toThrow(
    'line 2: expected "query"',
  )
  await expect(readQueries(file('empty.txt', '\n'))).rejects.toThrow('holds no query')
  await expect(readQueries(file('table.csv', 'id,query\n1,a'))).rejects.toThrow('one query on each line')
  await expect(readQueries(file('ids.txt', 'a'), file('q.tsv', '1\tx\t1'))).rejects.toThrow('judges no')
})
