import { NearsideError } from '../../base/errors.ts'
import type { Filter, JsonValue } from '../../wire/filter.ts'
import { isJsonObject } from '../../wire/json-object.ts'
import type { Limits } from '../../wire/limits.ts'
import { isMagnitude, mayBeRounded, ROUNDED_NUMBER_COMPLAINT } from '../../wire/numbers.ts'
import { boundOf, timesOn } from './days.ts'
import { type Circle, isPoint } from './geo.ts'

export type Scalar = string | number | boolean | null

export type Comparison = '$lt' | '$lte' | '$gt' | '$gte'

/** Holds when any value at `path` passes. */
export type FieldTest =
  | { kind: 'in'; path: string; values: Scalar[] }
  | { kind: 'compare'; path: string; operator: Comparison; bound: string | number }
  | { kind: 'prefix'; path: string; prefix: string }
  | { kind: 'exists'; path: string }
  | { kind: 'near'; path: string; circle: Circle }

/** A filter with its shorthands and negated operators spelt out. */
export type Condition =
  FieldTest | { kind: 'and' | 'or'; operands: Condition[] } | { kind: 'not'; operand: Condition }

export type FilterLimits = Pick<Limits, 'filterDepthMax' | 'filterValuesMax'>

/** Longer paths are not indexed: a value's entry repeats its path, so deep nesting would cost its square. */
export const PATH_CHARS_MAX = 256

const NO_LIMITS: FilterLimits = { filterDepthMax: Infinity, filterValuesMax: Infinity }
const FIELD_OPERATORS = '$eq, $ne, $lt, $lte, $gt, $gte, $in, $nin, $exists, $prefix, $near or $not'

/** Throws `invalid_filter` or `limit_exceeded`, naming the place. Give `limits` for a filter that a caller sent. */
export function parseFilter(filter: Filter, limits: FilterLimits = NO_LIMITS): Condition {
  return new FilterParser(limits).filter(filter, 'filter', 1)
}

function invalid(place: string, complaint: string): NearsideError {
  return new NearsideError('invalid_filter', `"${place}" ${complaint}.`)
}

function exceeded(place: string, complaint: string): NearsideError {
  return new NearsideError('limit_exceeded', `"${place}" ${complaint}.`)
}

function placeOf(parent: string, key: string): string {
  return `${parent}.${key.length > 64 ? `${key.slice(0, 64)}…` : key}`
}

function not(operand: Condition): Condition {
  return { kind: 'not', operand }
}

function every(operands: Condition[]): Condition {
  return operands.length === 1 ? operands[0] : { kind: 'and', operands }
}

function oneOf(path: string, values: Scalar[]): Condition {
  const exact: Condition = { kind: 'in', path, values }
  const times = timesOn(path, values)
  return times.length === 0 ? exact : { kind: 'or', operands: [exact, ...times] }
}

class FilterParser {
  readonly #limits: FilterLimits
  #values = 0

  constructor(limits: FilterLimits) {
    this.#limits = limits
  }

  filter(filter: JsonValue, place: string, depth: number): Condition {
    if (!isJsonObject(filter)) throw invalid(place, 'must be an object, such as {"shelf": "x"}')
    this.#checkDepth(place, depth)
    const entries = Object.entries(filter)
    if (entries.length === 0) this.#countValue(place)
    return every(entries.map(([key, value]) => this.#entry(key, value, placeOf(place, key), depth)))
  }

  #entry(key: string, value: JsonValue, place: string, depth: number): Condition {
    if (key === '$not') return not(this.filter(value, place, depth + 1))
    if (key === '$and' || key === '$or') {
      if (!Array.isArray(value) || value.length === 0) {
        throw invalid(place, 'must be a list of one or more filters')
      }
      const operands = value.map((item, index) => this.filter(item, `${place}[${index}]`, depth + 1))
      return { kind: key === '$and' ? 'and' : 'or', operands }
    }
    if (key.startsWith('$')) {
      throw invalid(place, 'is not an operator that can stand here: use a field name, $and, $or or $not')
    }
    if (key.length > PATH_CHARS_MAX) {
      throw exceeded(place, `is a path of more than ${PATH_CHARS_MAX} characters: use shorter keys`)
    }
    return this.#field(key, value, place, depth)
  }

  #field(path: string, test: JsonValue, place: string, depth: number): Condition {
    this.#checkDepth(place, depth)
    if (Array.isArray(test)) throw invalid(place, 'is a list: write {"$in": […]} to match any of its values')
    if (!isJsonObject(test)) return this.#operator(path, '$eq', test, place)
    const entries = Object.entries(test)
    if (entries.length === 0) throw invalid(place, `is empty: give a value, or one of ${FIELD_OPERATORS}`)
    return every(
      entries.map(([operator, operand]) =>
        operator === '$not'
          ? not(this.#field(path, operand, placeOf(place, operator), depth + 1))
          : this.#operator(path, operator, operand, placeOf(place, operator)),
      ),
    )
  }

  #operator(path: string, operator: string, operand: JsonValue, place: string): Condition {
    if (operator === '$ne') return not(this.#operator(path, '$eq', operand, place))
    if (operator === '$nin') return not(this.#operator(path, '$in', operand, place))
    this.#countValue(place, Array.isArray(operand) ? Math.max(1, operand.length) : 1)
    switch (operator) {
      case '$eq':
        return oneOf(path, [this.#scalar(operand, place)])
      case '$in':
        if (!Array.isArray(operand)) throw invalid(place, 'must be a list of values')
        return oneOf(
          path,
          operand.map((item, index) => this.#scalar(item, `${place}[${index}]`)),
        )
      case '$lt':
      case '$lte':
      case '$gt':
      case '$gte':
        if (typeof operand !== 'number' || !isMagnitude(operand)) this.#checkExact(operand, place)
        if (typeof operand === 'string' || isFiniteNumber(operand)) {
          return { kind: 'compare', path, operator, bound: boundOf(operator, operand) }
        }
        throw invalid(place, 'must be a finite number or a string')
      case '$exists':
        if (typeof operand !== 'boolean') throw invalid(place, 'must be true or false')
        return operand ? { kind: 'exists', path } : not({ kind: 'exists', path })
      case '$prefix':
        if (typeof operand !== 'string') throw invalid(place, 'must be a string')
        return { kind: 'prefix', path, prefix: operand }
      case '$near':
        return { kind: 'near', path, circle: circle(operand, place) }
      default:
        throw operator.startsWith('$')
          ? invalid(place, `is an unknown operator: use ${FIELD_OPERATORS}`)
          : invalid(place, 'is not an operator: reach a nested field by a dotted path, such as "author.name"')
    }
  }

  #scalar(value: JsonValue, place: string): Scalar {
    this.#checkExact(value, place)
    if (value === null || typeof value === 'string' || typeof value === 'boolean') return value
    if (isFiniteNumber(value)) return value
    throw invalid(place, 'must be a string, a finite number, true, false or null')
  }

  /** The index itself compares any double. It is a caller's JSON that may have lost digits. */
  #checkExact(value: JsonValue, place: string): void {
    if (this.#limits === NO_LIMITS || typeof value !== 'number' || !mayBeRounded(value)) return
    throw invalid(place, ROUNDED_NUMBER_COMPLAINT)
  }

  #checkDepth(place: string, depth: number): void {
    const { filterDepthMax } = this.#limits
    if (depth <= filterDepthMax) return
    throw exceeded(place, `is past the depth limit of ${filterDepthMax} (filterDepthMax): flatten the filter`)
  }

  #countValue(place: string, count = 1): void {
    const { filterValuesMax } = this.#limits
    this.#values += count
    if (this.#values <= filterValuesMax) return
    throw exceeded(place, `is past the limit of ${filterValuesMax} values (filterValuesMax): send fewer`)
  }
}

// JSON.parse reads 1e999 as Infinity, which JSON.stringify would pass on to a shard as null.
function isFiniteNumber(value: unknown): value is number {
  return Number.isFinite(value)
}

function circle(value: JsonValue, place: string): Circle {
  if (isJsonObject(value) && Object.keys(value).length === 3) {
    const { km } = value
    if (isPoint(value) && isFiniteNumber(km) && km >= 0) return { lat: value.lat, lon: value.lon, km }
  }
  throw invalid(place, 'must be {"lat": -90 to 90, "lon": -180 to 180, "km": 0 or more}')
}
