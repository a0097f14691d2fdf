export function printTable(head: string[], rows: (string | number)[][]): void {
  const cell = (value: string | number): string =>
    typeof value === 'number' ? Math.round(value).toLocaleString('en-US') : value
  const lines = [head, head.map(() => '---'), ...rows].map((row) => `| ${row.map(cell).join(' | ')} |`)
  console.log(`${lines.join('\n')}\n`)
}

export function mebibytes(bytes: number): string {
  return (bytes / 2 ** 20).toFixed(1)
}
