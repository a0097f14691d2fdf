import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { afterAll, expect, it } from 'vitest'
import { checkBackup, fileLines } from '../../cli/admin/backup-file.ts'
import { temporaryFolder } from '../harness/stack.ts'

const backup = readFileSync(new URL('../fixtures/formats/backup-v1.jsonl', import.meta.url), 'utf8')
const lines = backup.trimEnd().split('\n')
const folder = temporaryFolder()
afterAll(() => rmSync(folder, { recursive: true }))

function check(content: string | Buffer, name = 'backup') {
  writeFileSync(join(folder, name), content)
  return checkBackup(fileLines(join(folder, name)), name)
}

it('reads a backup however it was saved', async () => {
  const summary = {
    tenants: [expect.objectContaining({ tenant: 'acme.1', regions: ['eu'] })],
    documents: 3,
    deletes: 1,
    missing: [],
  }
  expect(await check(backup)).toEqual(summary)
  expect(await check(gzipSync(backup), 'backup.gz')).toEqual(summary)
  // What `nearside export > file` gives in Windows PowerShell.
  expect(await check(Buffer.from(`\ufeff${lines.join('\r\n')}`, 'utf16le'))).toEqual(summary)
})

it.each([
  ['is empty', '', /cut short/],
  ['is another file', '{"id":"a","text":"b"}', /did not write it/],
  ['lacks its end', lines.slice(0, -1).join('\n'), /cut short/],
  ['ends within a line', backup.slice(0, 300), /line 3/],
  ['lacks a change', lines.toSpliced(2, 1).join('\n'), /3 of 4 changes/],
  ['lacks its tenant', lines.toSpliced(1, 1).join('\n'), /line 2/],
  ['is from a later release', backup.replace('"format":1', '"format":2'), /upgrade/],
])('refuses one that %s', async (_, content, reason) => {
  await expect(check(content)).rejects.toThrow(reason)
})
