import { InvalidArgumentError } from 'commander'
import { messageOf } from '../shared/errors.ts'
import type { JsonValue } from '../shared/filter/filter.ts'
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
