import type { Missing } from '../../shared/wire/backup.ts'

/** An indented line for each thing that is damaged or missing. */
export function damageLines(findings: readonly Missing[]): string[] {
  return findings.map(({ tenant, id, detail }) => {
    const document = id === undefined ? '' : `, document ${JSON.stringify(id)}`
    return `  Tenant ${JSON.stringify(tenant)}${document}: ${detail}`
  })
}
