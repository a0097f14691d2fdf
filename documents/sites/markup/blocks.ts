/** Containers, tabs and decorated code, in the syntaxes of the site generators, as plain Markdown. */

const FENCE_OPENING = /^([ \t]*(?:(?:[-*+]|\d+[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,})(.*)$/
/** MkDocs: `!!! note "Title"`, `??? tip` and `=== "Tab"`, over an indented body. */
const INDENTING_BOX = /^(?:(?:!!!|\?\?\?\+?) +([\w-]+)[\w -]*?|===[+!]?(?= +"))(?: +["'](.*)["'])?$/
/** `::: tip Title`, `:::note[Title]{icon=x}`, and MkDocs' `/// note | Title`. */
const FENCED_BOX =
  /^(?::{3,} ?(?:([\w-]+)(?:\[(.*)\])?(?:\{.*\})?(?: +(.*))?|\{.*\})?|\/{3,}(?: ?([\w-]+)(?: *\| *(.*))?)?)$/
/** MkDocs fills these in from a program's source. */
const API_REFERENCE = /^::: +(\w+(?:\.\w+)+)$/
const ALERT = /^(> ?)\[!(\w+)\][+-]?(?: +(.*))?$/
const NO_TEXT = /^(?:\[\[toc\]\]|\[toc\]|<<< ?[@./].*|-+8<-+(?: .*)?|\{:[^{}]*\})$/i
const LABELLED_KIND =
  /^(?:note|tip|info|warning|danger|caution|important|details|hint|example|question|success|failure|bug|abstract|quote|attention|error)$/i

const CODE_TITLE = /\[([^\]]+)\]|\b(?:title|filename)=(?:"([^"]*)"|'([^']*)')/
const CODE_MARK = /\s*(?:\/\/|#|<!--|\/\*|--) ?\[!code ([^\]]+)\](?: ?(?:-->|\*\/))?/
const CODE_DIRECTIVE = /^\s*(?:\/\/|#|<!--|\{?\/\*) ?highlight-(?:next-line|start|end)\b/
const TWOSLASH_DIRECTIVE = /^\s*\/\/ (?:@\w+(?::.*)?| *\^[?|^]+)$/

const BOX_INDENT = 4

export interface Segment {
  isCode: boolean
  lines: string[]
}

/** What a box is headed with. */
export function labelOf(kind = '', title?: string): string {
  const label = title ?? (LABELLED_KIND.test(kind) ? kind[0].toUpperCase() + kind.slice(1).toLowerCase() : '')
  return label.replace(/\s*\{[^{}]*\}$/, '').trim()
}

/** Twoslash type-checks an example with lines that it does not show. */
function shownCode(lines: string[], info: string): string[] {
  const isChecked = /\btwoslash\b/.test(info)
  const from = isChecked ? lines.findLastIndex((line) => /^\s*\/\/ ---cut(?:-before)?---$/.test(line)) + 1 : 0
  return lines
    .slice(from)
    .filter((line) => !CODE_DIRECTIVE.test(line) && !(isChecked && TWOSLASH_DIRECTIVE.test(line)))
    .map((line) => {
      const mark = line.includes('[!code') ? CODE_MARK.exec(line) : null
      const sign = /^(?:\+\+|--)/.test(mark?.[1] ?? '') ? `${mark?.[1][0]} ` : ''
      return mark ? line.replace(mark[0], '').replace(/^\s*/, `$&${sign}`) : line
    })
}

const indentOf = (line: string): number => line.search(/\S|$/)

class BlockUnwrapper {
  readonly segments: Segment[] = []
  readonly #isMdx: boolean
  /** The indentation of each open box whose body is indented. */
  readonly #boxes: number[] = []
  #fence: { lead: string; mark: string; info: string; cut: number; lines: string[] } | undefined
  #skipsIndented = false
  /** Whether an indented line would be code, and not part of a list, a paragraph or an element. */
  #isPlain = true
  #previous = ''
  #listIndent = 0

  constructor(isMdx: boolean) {
    this.#isMdx = isMdx
  }

  add(written: string): void {
    const full =
      this.#boxes.length > 0
        ? written.replace(/^\t+/, (tabs) => ' '.repeat(BOX_INDENT * tabs.length))
        : written
    const bare = full.trim()
    while (!this.#fence && bare !== '' && indentOf(full) < (this.#boxes.at(-1) ?? -Infinity) + 2)
      this.#boxes.pop()
    const line = full.slice(Math.min(indentOf(full), BOX_INDENT * this.#boxes.length))
    if (this.#fence) this.#addCode(line, bare)
    else if (!(this.#skipsIndented && (bare === '' || indentOf(line) > 0)))
      this.#addProse(line, bare, indentOf(full))
    this.#previous = bare
  }

  closeFence(): void {
    if (!this.#fence) return
    const { lead, mark, info, lines } = this.#fence
    this.#fence = undefined
    const language = /^[\s{.]*([\w+#-]*)(?![\w=])/.exec(info)?.[1].replace(/-vue$/, '') ?? ''
    const title = CODE_TITLE.exec(info.replace(/\{[^{}]*\}/, ''))
      ?.slice(1)
      .find(Boolean)
    const indent = ' '.repeat(lead.length)
    if (title) this.#emit(false, ...(lead.trim() ? [] : ['']), lead + title.replace(/[\\*_<[]/g, '\\$&'), '')
    for (const line of [(title ? indent : lead) + mark + language, ...shownCode(lines, info), indent + mark])
      this.#emit(true, line)
  }

  #addCode(line: string, bare: string): void {
    const fence = this.#fence
    if (fence && bare.startsWith(fence.mark) && /^[`~]+$/.test(bare)) this.closeFence()
    else fence?.lines.push(line.slice(Math.min(fence.cut, indentOf(line))))
  }

  #addProse(written: string, bare: string, indent: number): void {
    this.#skipsIndented = false
    const followsGap = this.#previous === '' || this.segments.at(-1)?.isCode
    if (!this.#isMdx && this.#isPlain && followsGap && /^(?: {4}|\t)/.test(written)) {
      this.#emit(true, written)
      return
    }
    if (bare !== '' && indentOf(written) < 2) this.#isPlain = !/^(?:[-*+] |\d+[.)] |<|\{\{|:)/.test(bare)
    // MDX has no indented code, and indents freely inside components. Only a nested list's indentation means something.
    const isNested =
      /^(?:[-*+]|\d+\.) /.test(bare) && /^(?:[-*+]|\d+\.) /.test(this.#previous) && indent > this.#listIndent
    if (!isNested) this.#listIndent = indent
    const line = this.#isMdx ? (isNested ? '   ' : '') + bare : written
    const lead = line.slice(0, indentOf(line))
    const label = (text: string): void => this.#emit(false, '', ...(text === '' ? [] : [lead + text, '']))

    const [fence, indenting, fenced, reference, alert] = [
      FENCE_OPENING.exec(line),
      ...[INDENTING_BOX, FENCED_BOX, API_REFERENCE, ALERT].map((pattern) =>
        pattern.exec(bare.slice(0, 1000)),
      ),
    ]
    if (fence) {
      const cut = this.#isMdx ? indentOf(written) - indentOf(line) : 0
      this.#fence = { lead: fence[1], mark: fence[2], info: fence[3], cut, lines: [] }
    } else if (reference) {
      label(`\`${reference[1]}\``)
      this.#skipsIndented = true
    } else if (indenting) {
      label(labelOf(indenting[1], indenting[2]))
      if (!this.#isMdx) this.#boxes.push(indent)
    } else if (fenced) label(labelOf(fenced[1] ?? fenced[4], fenced[2] ?? fenced[3] ?? fenced[5]))
    else if (alert) this.#emit(false, lead + alert[1] + labelOf(alert[2], alert[3]), `${lead}>`)
    // Kramdown's table of contents replaces the list item above it.
    else if (bare === '{:toc}') this.segments.at(-1)?.lines.pop()
    else if (!NO_TEXT.test(bare) || bare.startsWith('{:#')) this.#emit(false, line)
  }

  #emit(isCode: boolean, ...lines: string[]): void {
    if (this.segments.at(-1)?.isCode !== isCode) this.segments.push({ isCode, lines: [] })
    this.segments.at(-1)?.lines.push(...lines)
  }
}

/** A page cut into its prose and its code. */
export function unwrapBlocks(source: string, isMdx: boolean): Segment[] {
  const unwrapper = new BlockUnwrapper(isMdx)
  for (const line of source.split('\n')) unwrapper.add(line)
  unwrapper.closeFence()
  return unwrapper.segments
}
