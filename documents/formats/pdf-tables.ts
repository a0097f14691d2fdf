/** Text on a line, set apart from the rest by more than a space. */
export interface Cell {
  text: string
  left: number
  right: number
}

/** What stands before a list's entry or a numbered heading. */
const MARKER = /^(?:\(?(?:[\d.]+|\p{L}|[ivx]+)[.)]?|[^\p{L}\p{N}]+)$/u

function gapsOf(cells: Cell[]): { left: number; right: number }[] {
  return cells.slice(1).map((cell, index) => ({ left: cells[index].right, right: cell.left }))
}

/** The wide spaces of justified prose do not line up from one line to the next; those between columns do. */
export function areRows(above: Cell[], below: Cell[]): boolean {
  const isEntry = (cells: Cell[]): boolean => cells.length === 2 && MARKER.test(cells[0].text)
  if (isEntry(above) || isEntry(below)) return false
  const [fewer, more] = [gapsOf(above), gapsOf(below)].sort((a, b) => a.length - b.length)
  return (
    fewer.length > 0 &&
    fewer.every((gap) => more.some((other) => gap.left < other.right && other.left < gap.right))
  )
}

/** Puts each cell under the column of the fullest row that it lies in, so that an empty cell shifts nothing. */
export function alignRows(rows: Cell[][]): string[][] {
  const fullest = rows.reduce((best, row) => (row.length > best.length ? row : best))
  const borders = gapsOf(fullest).map(({ left, right }) => (left + right) / 2)
  return rows.map((row) => {
    if (row.length === fullest.length) return row.map((cell) => cell.text)
    const texts = fullest.map(() => '')
    for (const { text, left, right } of row) {
      const column = borders.filter((border) => border < (left + right) / 2).length
      texts[column] = `${texts[column]} ${text}`.trim()
    }
    return texts
  })
}
