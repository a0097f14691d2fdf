import fc from 'fast-check'
import { expect, it } from 'vitest'
import { readDate } from '../../documents/formats/dates.ts'
import { compileFilter } from '../../shared/shard/filter/match.ts'
import { read } from './folders.ts'

const csvOf = (cells) => `text,day\n${cells.map((cell) => `A,"${cell}"`).join('\n')}`
const daysIn = ({ documents }) => documents.map(({ metadata }) => metadata.day)

it('reads any day as eight locales spell it out', () => {
  const locales = ['en-US', 'en-GB', 'de', 'fr', 'es', 'nl', 'ru', 'ja']
  const days = fc.date({ min: new Date('1950-01-01'), max: new Date('2099-01-01'), noInvalidDate: true })
  fc.assert(
    fc.property(
      days,
      fc.constantFrom(...locales),
      fc.constantFrom('long', 'medium'),
      (date, locale, dateStyle) => {
        const written = date.toLocaleDateString(locale, { dateStyle, timeZone: 'UTC' })
        expect([written, readDate(written).dmy]).toEqual([written, date.toISOString().slice(0, 10)])
      },
    ),
    { seed: 1, numRuns: 500 },
  )
})

it.each([
  [
    ['05/03/2024', '31/01/2023'],
    ['2024-03-05', '2023-01-31'],
  ],
  [
    ['15/03/24', '02/04/24', '28/12/23'],
    ['2024-03-15', '2024-04-02', '2023-12-28'],
  ],
  [
    ['15/03/24', '15/04/85'],
    ['2024-03-15', '1985-04-15'],
  ],
  [
    ['3/5/24 2:07 PM', '1/31/23 12:00 AM'],
    ['2024-03-05T14:07:00', '2023-01-31T00:00:00'],
  ],
  [
    ['5-Mar-24', '2024-03-05 10:00:00 +0100'],
    ['2024-03-05', '2024-03-05T10:00:00+01:00'],
  ],
  [
    ['Sept 5, 2024 2:07 PM EST', '2024-03-05 14:07:00+00', 'March 2024'],
    ['2024-09-05T14:07:00', '2024-03-05T14:07:00+00:00', '2024-03'],
  ],
  [
    ['1.2.24', '10.11.12', '3.0.1'],
    ['1.2.24', '10.11.12', '3.0.1'],
  ],
])('reads the column %j', async (cells, days) => {
  expect(daysIn(await read({ 'a.csv': csvOf(cells) }))).toEqual(days)
})

it('takes no version or code for a date', async () => {
  const { documents } = await read({ 'a.csv': 'text,version,sort code\nA,10.11.12,20-11-05' })
  expect(documents[0].metadata).toEqual({ version: '10.11.12', 'sort code': '20-11-05' })
})

it('looks through the whole file for the order', async () => {
  const [first] = daysIn(await read({ 'a.csv': csvOf([...Array(300).fill('05/03/2024'), '05/13/2024']) }))
  expect(first).toBe('2024-05-03')
})

it('says so where either order fits, until one is named', async () => {
  const files = {
    'a.csv': csvOf(['05/03/2024']),
    'b.md': '---\nday: 05/03/2024\n---\nB',
    'c.md': '---\nday: March 5, 2024\n---\nC',
  }
  const unsure = await read(files)
  expect(daysIn(unsure)).toEqual(['05/03/2024', '05/03/2024', '2024-03-05'])
  expect(unsure.warnings).toEqual(Array(2).fill(expect.stringContaining('--date-order')))
  expect(daysIn(await read(files, { dateOrder: 'dmy' }))).toEqual(Array(3).fill('2024-03-05'))
})

it.each([
  [
    ['24/03/15', '24/04/02', '23/12/28'],
    ['2024-03-15', '2024-04-02', '2023-12-28'],
  ],
  [
    ['24.03.15 09:30', '24.03.16 10:00'],
    ['2024-03-15T09:30:00', '2024-03-16T10:00:00'],
  ],
  [['99-12-31'], ['1999-12-31']],
])('asks before it reads %j with the year last', async (cells, days) => {
  const files = { 'a.csv': csvOf(cells) }
  const unsure = await read(files)
  expect(daysIn(unsure)).toEqual(cells)
  expect(unsure.warnings).toContainEqual(expect.stringContaining('or the year first'))
  expect(daysIn(await read(files, { dateOrder: 'ymd' }))).toEqual(days)
})

it('keeps the dates of JSON as given, and says which of them filters cannot compare', async () => {
  const result = await read({
    'a.jsonl': '{"text":"A","day":"31/01/2024"}',
    'b.jsonl': '{"text":"B","day":"2024-01-31T10:00:00.000Z"}',
  })
  expect(daysIn(result)).toEqual(['31/01/2024', '2024-01-31T10:00:00.000Z'])
  expect(result.warnings).toEqual([expect.stringContaining('the dates in "day" as text')])
})

it.each([
  ['2024-03-05T10:00:00', '2024-03-05', ['$eq', '$lte', '$gte']],
  ['2024-03-06T00:00:00', '2024-03-05', ['$ne', '$gt', '$gte']],
  ['2024-03-05', '2024-03-05T00:00:00Z', ['$ne', '$lte', '$gte']],
])('compares %s with %s', (value, bound, holding) => {
  const operators = ['$eq', '$ne', '$lt', '$lte', '$gt', '$gte']
  expect(operators.filter((operator) => compileFilter({ at: { [operator]: bound } })({ at: value }))).toEqual(
    holding,
  )
})
