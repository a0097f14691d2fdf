import type { Roles } from '../columns.ts'
import type { Row } from './header.ts'

const DATE_NAME = /date|datum|fecha|day$|[\s_-](?:at|on)$|(?:releas|publish|modifi|chang|edit|creat|add)ed$/i
/** A spreadsheet counts days from 1900, so these are the years 1954 to 2064. */
const DAY_NUMBER = /^[2-5]\d{4}(?:[.,]\d+)?$/

/** A warning about each column whose format an export seems to have lost. Its cells may also be meant as they stand. */
export function lostFormatWarnings(sample: Row[], names: string[], { id }: Roles): string[] {
  return names.flatMap((name, column) => {
    const cells = sample.map((row) => row.cells[column]).filter(Boolean)
    const areAll = (pattern: RegExp): boolean => cells.length > 0 && cells.every((cell) => pattern.test(cell))
    if (name === id && areAll(/^\d+\.0$/))
      return `ids such as ${cells[0]} are kept as written; if whole numbers are meant, export them without the point`
    if (DATE_NAME.test(name) && areAll(DAY_NUMBER))
      return `${cells[0]} in "${name}" is read as a number; if it is a spreadsheet's date, format the column as dates`
    return []
  })
}
