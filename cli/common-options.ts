/** The options that `main.ts` gives every command. */
export interface CommonOptions {
  data: string
  json?: boolean
}

/** Parses `eu,apac`, and gathers a repeated flag. */
export function commaList(value: string, earlier: string[] = []): string[] {
  const items = value.split(',').map((item) => item.trim())
  return [...earlier, ...items.filter((item) => item !== '')]
}
