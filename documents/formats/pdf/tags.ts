import { type Line, toLines } from './lines.ts'
import type { Paragraph } from './paragraphs.ts'
import { ARTIFACT, type TextRun } from './text-run.ts'

/** Tags that leave out more of a page's text than this are not to be trusted. */
const UNTAGGED_SHARE_MAX = 0.1

const INLINE_ROLE =
  /^(?:Span|Link|Annot|Reference|Quote|Code|Em|Strong|Sub|Lbl|Formula|Form|NonStruct|BibEntry|Ruby|R[BTP])$/

export interface StructureNode {
  role?: string
  id?: string
  children?: StructureNode[]
}

/** The paragraphs that a page's tags describe, in their order. Undefined if it has none, or too few. */
export function taggedParagraphs(tree: StructureNode | null, runs: TextRun[]): Paragraph[] | undefined {
  if (!tree?.children?.length) return undefined
  const unread = new Map<string | undefined, TextRun[]>()
  for (const run of runs) unread.get(run.tag)?.push(run) ?? unread.set(run.tag, [run])
  unread.delete(ARTIFACT)

  function take({ id, children = [] }: StructureNode): TextRun[] {
    const own = id === undefined ? [] : (unread.get(id) ?? [])
    if (id !== undefined) unread.delete(id)
    return [...own, ...children.flatMap(take)]
  }
  const isInline = ({ role, children = [] }: StructureNode): boolean =>
    role === undefined || (INLINE_ROLE.test(role) && children.every(isInline))
  const rowsOf = (node: StructureNode): StructureNode[] =>
    node.role === 'TR' ? [node] : (node.children?.flatMap(rowsOf) ?? [])
  const holdsHeading = ({ role = '', children = [] }: StructureNode): boolean =>
    /^H\d?$/.test(role) || children.some(holdsHeading)

  const paragraphs: Paragraph[] = []
  let open: TextRun[] = []
  function close(level?: number): void {
    const lines = toLines(open)
    if (lines.length > 0) paragraphs.push({ lines, level })
    open = []
  }
  function visit(node: StructureNode, followsLabel: boolean): void {
    const { role = '', children = [] } = node
    if (isInline(node)) return void open.push(...take(node))
    if (!followsLabel) close()
    const rows = role === 'Table' && !holdsHeading(node) ? rowsOf(node) : []
    if (rows.length > 1 && rows.some((row) => (row.children?.length ?? 0) > 1)) {
      const cellsOf = (row: StructureNode): Line[][] =>
        (row.children ?? []).map((cell) => toLines(take(cell)))
      const filled = rows
        .map((row) => cellsOf(row).filter((cell) => cell.length > 0))
        .filter((row) => row.length > 0)
      if (filled.length > 0) paragraphs.push({ rows: filled })
    }
    // A list's label and the first paragraph of its entry read as one.
    for (const [at, each] of children.entries())
      visit(each, children[at - 1]?.role === 'Lbl' || (followsLabel && at === 0))
    close(role === 'Title' || role === 'H' ? 1 : Number(/^H(\d)$/.exec(role)?.[1]) || undefined)
  }
  visit(tree, false)

  const charsIn = (some: TextRun[]): number => some.reduce((sum, { text }) => sum + text.trim().length, 0)
  open = [...unread.values()].flat()
  if (paragraphs.length === 0 || charsIn(open) > UNTAGGED_SHARE_MAX * charsIn(runs)) return undefined
  close()
  return paragraphs
}
