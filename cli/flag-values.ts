import { InvalidArgumentError } from 'commander'
import { messageOf } from '../shared/base/errors.ts'
import type { JsonValue } from '../shared/wire/filter.ts'
import { isJsonObject } from '../shared/wire/json-object.ts'

export function positiveInteger(value: string): number {
  if (/^[1-9]\d{0,8}$/.test(value)) return Number(value)
  throw new InvalidArgumentError('It must be a whole number above zero.')
}

export function jsonObject(value: string): Record<string, JsonValue> {
  let fault = ''
  try {
    const parsed: unknown = JSON.parse(value)
    if (isJsonObject(parsed)) return parsed
  } catch (error) {
    fault = ` ${messageOf(error)}.`
  }
  throw new InvalidArgumentError(`It must be a JSON object, such as '{"shelf":"x"}'.${fault}`)
}

export function portNumber(value: string): number {
  if (/^\d{1,5}$/.test(value) && Number(value) < 2 ** 16) return Number(value)
  throw new InvalidArgumentError('It must be a port from 0 to 65535.')
}

const SECONDS_BY_UNIT: Record<string, number> = {
  '': 1,
  ms: 0.001,
  s: 1,
  m: 60,
  h: 3600,
  d: 86_400,
  w: 604_800,
  y: 31_536_000,
}

export function durationMs(value: string): number {
  const [, count, unit] = value.match(/^(\d{1,9}(?:\.\d+)?)(ms|[smhdwy]?)$/) ?? []
  const ms = Math.round(Number(count) * SECONDS_BY_UNIT[unit] * 1000)
  if (ms > 0) return ms
  throw new InvalidArgumentError('It must be a duration such as 90s, 15m, 1h or 30d.')
}

export function durationSeconds(value: string): number {
  return Math.ceil(durationMs(value) / 1000)
}

export function wholeNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text)
  throw new InvalidArgumentError('It must be a whole number.')
}
