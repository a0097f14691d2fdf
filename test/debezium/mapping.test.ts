// These events are written from Debezium's documentation. ingest.test.ts plays recorded ones.
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { readEvent } from '../../ingest/debezium/event.ts'
import { parseExactJson } from '../../ingest/debezium/exact-json.ts'
import { MappedRow } from '../../ingest/debezium/mapped-row.ts'
import { isReplay, stateAfter } from '../../ingest/debezium/row-states.ts'
import { mappingFor, mappingsSchema } from '../../ingest/debezium-mapping.ts'
import { NearsideError } from '../../shared/base/errors.ts'
import { parseWith } from '../../shared/wire/parse.ts'

const TOAST = '__debezium_unavailable_value'
const base = { table: 'articles', id: 'id', tenant: 'acme', text: 'body' }
const mapping = (more = {}) => parseWith(mappingsSchema, [{ ...base, ...more }])[0]
const row = (columns, more = {}) => new MappedRow(mapping(more), { id: 1, body: 'Text', ...columns })

test('large integers keep their digits, and nothing else changes', () => {
  const json =
    '{"a":9007199254740993,"b":[-9007199254740993,9007199254740991,1.2345678901234567e20],"c":"\\\\","d":"\\" 12345678901234567890"}'
  expect(parseExactJson(Buffer.from(json))).toEqual({
    a: '9007199254740993',
    b: ['-9007199254740993', 9007199254740991, '1.2345678901234567e20'],
    c: '\\',
    d: '" 12345678901234567890',
  })
})

// Any other error would have the event delivered again, and block those behind it.
test('whatever an event holds, it is mapped or refused with a reason', () => {
  expect(() => parseExactJson(Buffer.from('['.repeat(100_000) + ']'.repeat(100_000)))).toThrow('nested')
  const value = fc.oneof(
    fc.jsonValue({ maxDepth: 2 }),
    fc.constantFrom('c', 'd', 't', 1, TOAST, { toString: 1 }, [{ toString: 1 }]),
  )
  const some = (...keys) => fc.dictionary(fc.constantFrom(...keys), value, { minKeys: keys.length - 2 })
  const columns = some('id', 'body', 'org', 'more', '__op', '__deleted', '__lsn', '__table')
  const envelope = fc.record({
    op: value,
    before: columns,
    after: columns,
    source: some('table', 'lsn', 'file', 'pos', 'db'),
  })
  const full = mapping({
    tenant: undefined,
    tenantColumn: 'org',
    title: 'more',
    jsonMetadata: ['more'],
    regionsColumn: 'more',
  })
  const check = (json) => {
    try {
      const event = readEvent(json)
      const mapped = event && new MappedRow(full, event.columns)
      void [mapped?.knownTenant, mapped?.fields(null), mapped?.tenant]
    } catch (error) {
      expect(error).toBeInstanceOf(NearsideError)
    }
  }
  fc.assert(fc.property(fc.oneof(value, columns, envelope), check), { seed: 1, numRuns: 300 })
})

describe('events', () => {
  test.each([
    [null],
    [{ schema: null, payload: null }],
    [{ ts_ms: 1 }],
    [{ source: {}, ddl: 'CREATE TABLE x' }],
  ])('%j is about no row', (json) => expect(readEvent(json)).toBeNull())

  test('a flat row may have columns named like the envelope', () => {
    const columns = { id: 1, op: 'd', source: 'web', schema: 'a', payload: 'b' }
    expect(readEvent(columns)).toEqual({ op: 'u', columns, table: null, position: null })
  })

  test("MySQL's positions are ordered by file, offset and row", () => {
    const at = (file, pos, row) => readEvent({ op: 'u', after: {}, source: { file, pos, row } }).position
    const positions = [
      at('bin.000009', 4, 0),
      at('bin.000009', 4, 1),
      at('bin.000009', 2 ** 33, 0),
      at('bin.000010', 4, 0),
    ]
    expect(positions.slice(1).every((position, index) => position > positions[index])).toBe(true)
  })

  test.each([
    [7, 'not a JSON object'],
    [{ op: 'x', after: {} }, 'is not one of'],
    [{ op: 'd', before: null, after: null }, '"before" is not a row'],
  ])('%j is refused', (json, message) => expect(() => readEvent(json)).toThrow(message))
})

describe('rows', () => {
  test('different keys give different ids', () => {
    const idOf = (a, b) => row({ a, b }, { id: ['a', 'b'], idPrefix: 'x:' }).id
    expect([idOf('p/q', 'r'), idOf('p', 'q/r'), idOf('p%2Fq', 'r')]).toEqual([
      'x:p%2Fq/r',
      'x:p/q%2Fr',
      'x:p%252Fq/r',
    ])
  })

  test.each([[['eu', 'apac']], ['eu, apac'], ['["eu","apac"]']])('%j names two regions', (where) => {
    expect(row({ where }, { regionsColumn: 'where' }).fields(null).regions).toEqual(['eu', 'apac'])
  })

  test('a row without regions goes only where the mapping says', () => {
    expect(row({ where: null }, { regionsColumn: 'where', regions: ['eu'] }).fields(null).regions).toEqual([
      'eu',
    ])
    for (const where of [null, '', []])
      expect(() => row({ where }, { regionsColumn: 'where' }).fields(null)).toThrow('names no region')
  })

  test('a misspelt column is named, with those that exist', () => {
    expect(() => row({}, { metadata: ['shelv'] }).fields(null)).toThrow('no column "shelv", only id, body')
  })

  test.each([[TOAST], [[TOAST]], [[...Buffer.from(TOAST)]], [btoa(TOAST)]])(
    '%j keeps the old value',
    (tags) => {
      const earlier = { document: { metadata: { tags: ['old'] } }, textLengths: null }
      expect(row({ tags }, { metadata: ['tags'] }).fields(earlier).metadata).toEqual({ tags: ['old'] })
    },
  )

  test('each omitted text column is cut from the old text', () => {
    const text = ['a', 'b', 'c', 'd']
    const old = row({ a: 'One\n\ntwo', b: null, c: 'Three 🫖', d: 'Four' }, { text })
    const earlier = { document: old.fields(null), textLengths: old.textLengths(null) }
    const updated = row({ a: TOAST, b: 'New', c: TOAST, d: '' }, { text })
    expect(updated.fields(earlier).text).toBe('One\n\ntwo\n\nNew\n\nThree 🫖')
    expect(() => updated.fields({ ...earlier, document: { text: 'Edited by hand' } })).toThrow(
      'REPLICA IDENTITY FULL',
    )
  })
})

describe('order', () => {
  const blank = { tenant: null, version: '0', seen: null, textLengths: null }
  const event = (op, position) => ({ op, position: BigInt(position) })

  test('a transaction that was open during the snapshot still wins', () => {
    const snapshot = stateAfter(event('r', 100), row({}), blank)
    expect(isReplay(event('r', 100), mapping(), snapshot)).toBe(true)
    expect(isReplay(event('u', 90), mapping(), snapshot)).toBe(false)
    expect(stateAfter(event('u', 90), row({}), snapshot).version).toBe('101')
  })

  test('a new epoch lets positions start again', () => {
    const state = stateAfter(event('u', 100), row({}), blank)
    expect([
      isReplay(event('u', 5), mapping(), state),
      isReplay(event('u', 5), mapping({ epoch: 1 }), state),
    ]).toEqual([true, false])
  })
})

describe('mappings', () => {
  test('a table is found by the end of its name, and never guessed', () => {
    const mappings = parseWith(mappingsSchema, [
      { ...base, table: 'shop.articles' },
      { ...base, table: 'blog.articles', idPrefix: 'b' },
    ])
    expect(mappingFor(mappings, 'db.blog.articles').idPrefix).toBe('b')
    expect(() => mappingFor(mappings, 'articles')).toThrow('More than one')
    expect(() => mappingFor(mappings, 'myshop.articles')).toThrow('No mapping')
    expect(() => mappingFor(mappings, null)).toThrow('does not name its table')
  })

  test.each([
    [[{ ...base, tenantColumn: 'org' }], 'either "tenant" or "tenantColumn"'],
    [[base, { ...base, table: 'pages' }], 'idPrefix'],
    [[{ ...base, region: 'eu' }], 'Unknown field'],
  ])('%j is refused', (mappings, message) =>
    expect(() => parseWith(mappingsSchema, mappings)).toThrow(message),
  )
})
