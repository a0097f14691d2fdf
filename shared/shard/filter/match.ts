import type { Filter, JsonValue, Metadata } from '../../wire/filter.ts'
import { type Comparison, type Condition, type FieldTest, parseFilter } from './condition.ts'
import { forEachField } from './fields.ts'
import { encloses, isPoint } from './geo.ts'

type ValuesByPath = Map<string, JsonValue[]>

/** Tests one document at a time. This is the plain twin of `MetadataIndex`, and defines what a filter means. */
export function compileFilter(filter: Filter): (metadata: Metadata) => boolean {
  const condition = parseFilter(filter)
  return (metadata) => {
    const fields: ValuesByPath = new Map()
    forEachField(metadata, (path, value) => {
      const values = fields.get(path)
      if (values) values.push(value)
      else fields.set(path, [value])
    })
    return holds(condition, fields)
  }
}

function holds(condition: Condition, fields: ValuesByPath): boolean {
  switch (condition.kind) {
    case 'and':
      return condition.operands.every((operand) => holds(operand, fields))
    case 'or':
      return condition.operands.some((operand) => holds(operand, fields))
    case 'not':
      return !holds(condition.operand, fields)
    default:
      return fields.get(condition.path)?.some((value) => passes(condition, value)) ?? false
  }
}

function passes(test: FieldTest, value: JsonValue): boolean {
  switch (test.kind) {
    case 'in':
      return test.values.some((wanted) => wanted === value)
    case 'compare':
      return (
        typeof value === typeof test.bound && compare(value as string | number, test.operator, test.bound)
      )
    case 'prefix':
      return typeof value === 'string' && value.startsWith(test.prefix)
    case 'exists':
      return true
    case 'near':
      return isPoint(value) && encloses(test.circle, value)
  }
}

function compare(value: string | number, operator: Comparison, bound: string | number): boolean {
  switch (operator) {
    case '$lt':
      return value < bound
    case '$lte':
      return value <= bound
    case '$gt':
      return value > bound
    case '$gte':
      return value >= bound
  }
}
