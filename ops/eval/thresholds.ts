import { NearsideError } from '../../shared/base/errors.ts'
import { MEASURES, type MeasureName, type Row, type Variant, variantName } from './rows.ts'

export interface Threshold {
  bound: 'min' | 'max'
  /** Without one, the threshold is for every row that has the measure. */
  row?: string
  measure: MeasureName
  value: number
}

/** Reads `hybrid.ndcg=0.7` or `ndcg=0.7`. A threshold that no row would be held to is an error, never a pass. */
export function parseThreshold(
  bound: Threshold['bound'],
  text: string,
  variants: readonly Variant[],
): Threshold {
  const refusal = (problem: string): NearsideError =>
    new NearsideError('invalid_request', `--${bound} ${text}: ${problem}.`)
  const match = /^(?:([^.=]+)\.)?(\w+)=(\d*\.?\d+)$/.exec(text)
  if (!match) throw refusal('write [ROW.]MEASURE=NUMBER, such as hybrid.ndcg=0.7')
  const [, row, measure, value] = match
  if (!Object.hasOwn(MEASURES, measure)) throw refusal(`the measures are ${Object.keys(MEASURES).join(', ')}`)
  const rows = variants.map(variantName)
  if (row !== undefined && !rows.includes(row)) throw refusal(`this run's rows are ${rows.join(', ')}`)
  return { bound, row, measure: measure as MeasureName, value: Number(value) }
}

/** A sentence for each miss. */
export function missedThresholds(thresholds: readonly Threshold[], rows: readonly Row[]): string[] {
  return thresholds.flatMap(({ bound, row: wanted, measure, value }) => {
    const held = rows.filter((row) => (wanted ?? row.name) === row.name && row[measure] !== null)
    if (held.length === 0) return `${measure} was not measured for ${wanted ?? 'any row'}.`
    return held.flatMap((row) => {
      const measured = Number(row[measure])
      if (bound === 'min' ? measured >= value : measured <= value) return []
      const side = bound === 'min' ? 'below' : 'above'
      return `${row.name}.${measure} is ${Number(measured.toPrecision(6))}, ${side} ${value}.`
    })
  })
}
