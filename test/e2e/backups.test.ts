import { rmSync, writeFileSync } from 'node:fs'
import { afterAll, beforeAll, describe, expect, it } from 'vitest'
import { NearsideClient } from '../../shared/client/client.ts'
import { call, startTestStack, type TestStack } from '../harness/stack.ts'
import { eventually, remove, statuses, upsert } from './support.ts'

let stack: TestStack
let admin: string
beforeAll(async () => {
  stack = await startTestStack({ regions: ['eu', 'apac'], logLevel: 'silent' })
  admin = await stack.token('operator', ['admin'])
})
afterAll(() => stack?.close())

const ingest = (path: string) => call(`${stack.addresses.ingest}${path}`, admin)
const exportText = async (tenant?: string) =>
  (await ingest(tenant ? `/v1/export?tenant=${tenant}` : '/v1/export')).body
const linesOf = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))
const contentOf = (text: string) => text.split('\n').slice(0, -2).sort()
const textOf = async (tenant, id: string) => (await tenant.send('GET', `/v1/documents/${id}`)).body.text

function importText(text: string, ...flags: string[]) {
  writeFileSync(stack.data.path('backup.jsonl'), text)
  return stack.cli('import', stack.data.path('backup.jsonl'), ...flags)
}

async function restartIngest(regions: string[], { loseCore = false } = {}) {
  await stack.ingest.stop()
  if (loseCore) {
    await stack.nats.stop()
    rmSync(stack.data.path('nats'), { recursive: true })
    await stack.nats.restart()
  }
  stack.options.regions = regions
  await stack.ingest.restart()
}

it('an export ends while writes go on, and names each id once', async () => {
  const acme = await stack.tenant('busy')
  const ids = Array.from({ length: 100 }, (_, at) => `n${at}`)
  const rewrite = (round: number) =>
    acme.write(...ids.map((id) => upsert(id, 'Same.', { metadata: { round } })))
  await rewrite(0)
  let done = false
  const writer = (async () => {
    for (let round = 1; !done && round < 100; round += 1) await rewrite(round)
  })()
  const lines = linesOf(await exportText('busy'))
  done = true
  await writer
  expect(
    lines
      .slice(2, -1)
      .map(({ change }) => change.id)
      .sort(),
  ).toEqual(ids.sort())
  await acme.admin('DELETE')
})

describe('an import', () => {
  it('keeps later edits, deletes and settings, unless it is told to overwrite', async () => {
    const acme = await stack.tenant('newer')
    await acme.write(
      upsert('edited', 'Old.'),
      upsert('erased', 'Secret.', { version: 2 }),
      upsert('same', 'Same.'),
    )
    const backup = await exportText('newer')
    await acme.write(upsert('edited', 'New.'), remove('erased'))
    await acme.admin('PUT', { regions: ['eu'] })
    const state = async () => [
      await textOf(acme, 'edited'),
      await textOf(acme, 'erased'),
      (await acme.admin('GET')).body.regions,
    ]

    // The first release's backups do not say which core they are from.
    for (const text of [backup, backup.replace(/,"origin":.*}}/, '}')]) {
      expect((await importText(text)).stdout).toContain('0 applied, 1 unchanged, 2 kept as stored')
      expect(await state()).toEqual(['New.', undefined, ['eu']])
    }
    await importText(backup, '--overwrite')
    expect(await state()).toEqual(['Old.', 'Secret.', ['apac', 'eu']])
  })

  it('leaves out a tenant that was deleted since, unless it is named', async () => {
    const acme = await stack.tenant('departed')
    await acme.write(upsert('a', 'Private.'))
    const backup = await exportText()
    await acme.admin('DELETE')
    expect((await importText(backup)).stderr).toContain('Left out "departed"')
    expect((await acme.admin('GET')).status).toBe(404)
    await importText(backup, '--tenant', 'departed')
    expect(await textOf(acme, 'a')).toBe('Private.')
  })

  it('writes nothing if a region is missing, even one that only a later document names', async () => {
    const tenant = (name, regions) => [
      { type: 'tenant', tenant: name, settings: { regions: null } },
      { type: 'change', change: upsert('a', 'Text.', { regions }) },
    ]
    const lines = [
      { type: 'nearside-export', format: 1 },
      ...tenant('first', ['eu']),
      ...tenant('second', ['mars']),
      { type: 'end', changes: 2 },
    ]
    const backup = lines.map((line) => JSON.stringify(line)).join('\n')
    expect(await importText(backup)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/"second" needs the region "mars"/),
    })
    expect((await ingest('/v1/tenants/first')).status).toBe(404)
    expect((await importText(backup, '--allow-missing-regions')).stdout).toContain('2 applied')
    const second = await stack.tenant('second')
    expect([await textOf(second, 'a'), await second.find('text')]).toEqual(['Text.', []])
  })
})

it('whatever is accepted can be fetched, and comes back in a new core', async () => {
  const odd = 'Lone \ud800, NUL \0, separators \u2028\r\n and \ufffd\ufeff.'
  for (const name of ['.', '..', 'a/b?c']) {
    const client = new NearsideClient({ ingestUrl: stack.addresses.ingest, token: await stack.token(name) })
    await client.write([
      upsert('.', odd),
      upsert('gone', 'x', { metadata: JSON.parse('{"__proto__":1,"a":null}') }),
    ])
    await client.putDocument({ id: '..', text: '' })
    expect([(await client.getDocument('.')).text, (await client.getDocument('..')).text]).toEqual([odd, ''])
    expect((await client.deleteDocument('..')).status).toBe('applied')
  }
  const stranded = await stack.tenant('stranded')
  await stranded.admin('PUT', { regions: ['apac'] })
  await stranded.write(upsert('before', 'Before.'))
  await restartIngest(['eu'])
  expect(statuses(await eventually(() => stranded.write(upsert('after', 'After.'))))).toEqual(['applied'])
  const exported = await stack.cli('export')
  expect(exported).toMatchObject({ code: 0, stderr: '' })

  await restartIngest(['eu'], { loseCore: true })
  expect((await importText(exported.stdout)).code).toBe(0)
  expect(contentOf(await exportText())).toEqual(contentOf(exported.stdout))
  expect((await stack.cli('tenant', 'delete', '.', '--yes')).code).toBe(0)
  expect((await ingest('/v1/tenants/?id=.')).status).toBe(404)
})
