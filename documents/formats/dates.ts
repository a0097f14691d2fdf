/** Dates as people write them, turned into ISO 8601, which filters can compare. */

export const DATE_ORDERS = ['dmy', 'mdy', 'ymd'] as const

export type DateOrder = (typeof DATE_ORDERS)[number]

/** What a text means in each order. They differ only for a date such as 05/03/2024, and only one such as 24/03/15 has a `ymd`. */
export type DateReadings = Partial<Record<DateOrder, string>>

const DATE_CHARS_MAX = 64
/** As spreadsheets have it: 29 is 2029, and 30 is 1930. */
const SHORT_YEAR_PIVOT = 30
const MONTH_LANGUAGES = 'en de fr es it pt nl sv da nb ru uk tr'.split(' ')

const TIME =
  /(?:t|,? (?:at |um |à )?)(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?(?:(?:utc|gmt)?([+-]\d\d(?::?\d\d)?)|([a-z]{1,4}))?$/
const UTC = /^(?:z|utc|gmt)$/
const WEEKDAY = /^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |\p{L}+, )(?=\d|\p{L}+\.? \d)/u
const YEAR_FIRST = /^(\d{4}) ?[-/.年년] ?(\d\d?) ?[-/.月월] ?(\d\d?)[日일.]?$/
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)$/
const DAY_THEN_NAME =
  /^(\d\d?)(?:st|nd|rd|th|er|\.)?[ -](?:of |de )?(\p{L}+)\.?,?[ -](?:de )?(\d{4}|\d\d)(?: г\.?)?$/u
const NAME_THEN_DAY = /^(\p{L}+)\.? (\d\d?)(?:st|nd|rd|th)?,? (\d{4})$/u

const NAME_THEN_YEAR = /^(\p{L}+)\.?,? (\d{4})$/u

let monthsByName: Map<string, number> | undefined

function monthCalled(name: string): number {
  monthsByName ??= new Map(
    MONTH_LANGUAGES.flatMap((language) =>
      (['long', 'short'] as const).flatMap((month) => {
        const format = new Intl.DateTimeFormat(language, { day: 'numeric', month, timeZone: 'UTC' })
        return Array.from({ length: 12 }, (_, at): [string, number] => [
          format
            .formatToParts(Date.UTC(2000, at))
            .find(({ type }) => type === 'month')
            ?.value.toLowerCase()
            .replace('.', '') ?? '',
          at + 1,
        ])
      }),
    ),
  )
  return monthsByName.get(name.replace(/^sept$/, 'sep')) ?? 0
}

function isoDay(yearDigits: string, month: number, day: number): string | undefined {
  const written = Number(yearDigits)
  const year = yearDigits.length > 2 ? written : written + (written < SHORT_YEAR_PIVOT ? 2000 : 1900)
  const date = new Date(Date.UTC(year, month - 1, day))
  const exists = year >= 1000 && year < 3000 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day
  return exists ? date.toISOString().slice(0, 10) : undefined
}

function readDay(text: string): DateReadings {
  const numeric = YEAR_LAST.exec(text)
  if (numeric) {
    const [, first, separator, second, year] = numeric
    // 1.2.24 is a version, and 12-34-56 a sort code.
    if (year.length === 2 && separator !== '/' && first.length + second.length < 4) return {}
    const [dmy, mdy] = [isoDay(year, +second, +first), isoDay(year, +first, +second)]
    const ymd = first.length === 2 && year.length === 2 ? isoDay(first, +second, +year) : undefined
    // Nobody who writes dots puts the month first, unless the numbers leave no choice.
    return { dmy, mdy: separator === '.' && dmy ? dmy : mdy, ymd }
  }
  const [ymd, dny, ndy, ny] = [YEAR_FIRST, DAY_THEN_NAME, NAME_THEN_DAY, NAME_THEN_YEAR].map((pattern) =>
    pattern.exec(text),
  )
  const day =
    (ymd && isoDay(ymd[1], +ymd[2], +ymd[3])) ||
    (dny && isoDay(dny[3], monthCalled(dny[2]), +dny[1])) ||
    (ndy && isoDay(ndy[3], monthCalled(ndy[1]), +ndy[2])) ||
    (ny && isoDay(ny[2], monthCalled(ny[1]), 1)?.slice(0, 7)) ||
    undefined
  return { dmy: day, mdy: day }
}

function isoTime([, hours, minutes, seconds, fraction = '', half, offset, zone = '']: string[]):
  | string
  | undefined {
  const hour = half ? (+hours % 12) + (half === 'p' ? 12 : 0) : +hours
  if (hour > 23 || +minutes > 59) return undefined
  // A name such as IST means several zones, so the time stays a local one.
  const ending = offset
    ? `${offset.slice(0, 3)}:${offset.length > 3 ? offset.slice(-2) : '00'}`
    : UTC.test(zone)
      ? 'Z'
      : ''
  return `T${String(hour).padStart(2, '0')}:${minutes}:${seconds ?? '00'}${fraction.replace(',', '.')}${ending}`
}

/** Whether a field's name says that it holds names or codes, some of which may look like dates. */
export function holdsNoDates(field: string): boolean {
  return /(?:title|label|slug|url|permalink|version|code|sku|number|(?:^|[\s_-])(?:id|no|ver))$/i.test(field)
}

/** Empty for what is no date. A time keeps its zone, so the day stays the one that was written. */
export function readDate(written: string): DateReadings {
  if (written.length > DATE_CHARS_MAX || !/\d\d/.test(written)) return {}
  const text = written.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').trim().replace(WEEKDAY, '')
  const clock = TIME.exec(text)
  const time = clock ? isoTime(clock) : ''
  if (time === undefined) return {}
  const { dmy, mdy, ymd } = readDay(text.slice(0, clock?.index))
  return { dmy: dmy && dmy + time, mdy: mdy && mdy + time, ymd: ymd && ymd + time }
}

/** The order that alone explains a date, as `dmy` does 31/01/2023. */
export function evidentOrder({ dmy, mdy }: DateReadings): DateOrder | undefined {
  if (Boolean(dmy) === Boolean(mdy)) return undefined
  return dmy ? 'dmy' : 'mdy'
}

/** Undefined for what is no date, and null for one that `order` leaves in doubt. */
export function dateIn(date: DateReadings, order: DateOrder | undefined): string | null | undefined {
  const { dmy, mdy } = date
  return (order && date[order]) ?? (dmy && mdy && dmy !== mdy ? null : (dmy ?? mdy))
}

export function ambiguousDateWarning(date: string, field: string): string {
  const parts = readDate(date).ymd ? 'the day, the month or the year' : 'the day or the month'
  return `${date} in "${field}" may have ${parts} first, so filters see such dates as text; say which with --date-order`
}
