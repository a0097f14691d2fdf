import { type Block, collapseSpace, itemMarker, tooManyBlocks } from './block.ts'
import { isBoilerplate, isHidden, isMain, isUnseen } from './html-boilerplate.ts'
import { type Attributes, type HtmlListener, parseHtml } from './html-events.ts'
import { TableGrid } from './html-table.ts'

const BLOCK_TAGS = new Set(
  (
    'address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure footer ' +
    'form header hr legend li main ol p section summary ul td th tr table pre h1 h2 h3 h4 h5 h6'
  ).split(' '),
)
const HEADING_TAG = /^h[1-6]$/

/** What an element's descendants inherit. */
interface Scope {
  attributes: Attributes
  skipped: boolean
  inMain: boolean
  inContent: boolean
  /** The outermost element, by its depth, that gathers its text into one block: a heading, a `pre` or a cell. */
  gatherer?: { tag: string; depth: number }
  list?: { depth: number; nextNumber: number | undefined }
  table?: { grid: TableGrid | undefined }
}

class BlockReader implements HtmlListener {
  readonly blocks: Block[] = []
  readonly mainBlocks: Block[] = []
  readonly #skipsBoilerplate: boolean
  readonly #blocksMax: number
  readonly #outer: Scope[] = []
  #scope: Scope = { attributes: {}, skipped: false, inMain: false, inContent: false }
  #text = ''
  #marker = ''
  #raised = false
  #lastChar = ''
  /** The last id met with no text since: a heading's own, or that of the section which it opens. */
  #anchor: string | undefined

  constructor(skipsBoilerplate: boolean, blocksMax: number) {
    this.#blocksMax = blocksMax
    this.#skipsBoilerplate = skipsBoilerplate
  }

  open(tag: string, attributes: Attributes): void {
    const parent = this.#scope
    const skipped =
      parent.skipped ||
      isUnseen(tag) ||
      isHidden(tag, attributes) ||
      (this.#skipsBoilerplate && isBoilerplate(tag, attributes, parent.inContent))
    if (!skipped && (tag === 'table' || HEADING_TAG.test(tag))) this.#abandonGrid()
    if (!skipped && BLOCK_TAGS.has(tag)) this.#breakBlock()
    this.#outer.push(parent)
    this.#scope = { ...parent, attributes, skipped }
    if (!skipped) this.#enter(tag, attributes, this.#scope)
  }

  text(text: string): void {
    if (this.#scope.skipped) return
    // 10<sup>3</sup> is not 103.
    if (this.#raised && /\d/.test(this.#lastChar) && /^[\d−-]/.test(text)) this.#text += '^'
    this.#raised = false
    this.#lastChar = text.slice(-1)
    this.#text += text
    if (!this.#scope.gatherer && text.trim() !== '') this.#anchor = undefined
  }

  close(tag: string): void {
    const { skipped, gatherer, table } = this.#scope
    if (!skipped) {
      if (gatherer?.depth === this.#outer.length) this.#finishGathered(gatherer.tag)
      else if (BLOCK_TAGS.has(tag) || isMain(tag, this.#scope.attributes)) this.#breakBlock()
      if (tag === 'table') this.#emitAll(table?.grid?.toBlocks() ?? [])
      if (tag === 'li') this.#marker = ''
    }
    this.#scope = this.#outer.pop() ?? this.#scope
  }

  finish(): void {
    this.#breakBlock()
  }

  #enter(tag: string, attributes: Attributes, scope: Scope): void {
    scope.inMain ||= isMain(tag, attributes)
    scope.inContent ||= scope.inMain || tag === 'article' || tag === 'section'
    const id = attributes.id || (tag === 'a' ? attributes.name : undefined)
    if (id) this.#anchor = scope.gatherer ? (this.#anchor ?? id) : id

    if (tag === 'br') this.#text += '\n'
    else if (tag === 'img' && attributes.alt) this.#text += ` ${attributes.alt} `
    else if (tag === 'sup') this.#raised = true
    else if (attributes.class === 'classifier') this.#text += ': '
    else if (scope.gatherer) return
    else if (tag === 'table') scope.table = { grid: new TableGrid() }
    else if (tag === 'tr') scope.table?.grid?.startRow()
    else if (tag === 'ul' || tag === 'ol') {
      const nextNumber = tag === 'ol' ? Number.parseInt(attributes.start ?? '', 10) || 1 : undefined
      scope.list = { depth: (scope.list?.depth ?? -1) + 1, nextNumber }
    } else if (tag === 'li') {
      this.#marker = itemMarker(scope.list?.depth ?? 0, scope.list?.nextNumber && scope.list.nextNumber++)
    } else if (tag === 'pre' || HEADING_TAG.test(tag) || (scope.table?.grid && /^t[dh]$/.test(tag))) {
      scope.gatherer = { tag, depth: this.#outer.length }
    }
  }

  /** A table with a heading or another table in a cell lays out the page: the rest of it is read as prose. */
  #abandonGrid(): void {
    const { gatherer, table } = this.#scope
    if (!gatherer || !table?.grid || !/^t[dh]$/.test(gatherer.tag)) return
    this.#emitAll(table.grid.toBlocks())
    table.grid = undefined
    for (const scope of [this.#scope, ...this.#outer.slice(gatherer.depth)]) scope.gatherer = undefined
  }

  #breakBlock(): void {
    if (this.#scope.gatherer) {
      this.#text += '\n'
      return
    }
    const text = collapseSpace(this.#takeText())
    if (text === '') return
    this.#emit({ kind: this.#marker === '' ? 'paragraph' : 'item', text: this.#marker + text })
    this.#marker = ''
  }

  #finishGathered(tag: string): void {
    const text = this.#takeText()
    if (tag === 'pre') {
      this.#emit({ kind: 'code', language: '', text })
    } else if (HEADING_TAG.test(tag)) {
      // Without the permalink that generators put at either end.
      const label = collapseSpace(text).replace(/^[#¶§] | ?[¶§]$| #$/g, '')
      this.#emit({ kind: 'heading', level: Number(tag[1]), text: label, anchor: this.#anchor })
    } else {
      this.#scope.table?.grid?.addCell(collapseSpace(text), this.#scope.attributes)
    }
    this.#anchor = undefined
  }

  #takeText(): string {
    const text = this.#text
    this.#text = ''
    return text
  }

  #emit(block: Block): void {
    if (this.blocks.push(block) > this.#blocksMax) throw tooManyBlocks()
    if (this.#scope.inMain) this.mainBlocks.push(block)
  }

  #emitAll(blocks: Block[]): void {
    for (const block of blocks) this.#emit(block)
  }
}

function read(
  html: string,
  skipsBoilerplate: boolean,
  blocksMax = Infinity,
  ...others: HtmlListener[]
): BlockReader {
  const reader = new BlockReader(skipsBoilerplate, blocksMax)
  parseHtml(html, reader, ...others)
  reader.finish()
  return reader
}

/** A page's content: its `main` element if it has one, and never its navigation or scripts. `others` share the parse. */
export function htmlPageBlocks(html: string, blocksMax?: number, ...others: HtmlListener[]): Block[] {
  const { blocks, mainBlocks } = read(html, true, blocksMax, ...others)
  return mainBlocks.length > 0 ? mainBlocks : blocks
}

/** HTML that an author wrote inside a document, where all that shows is content. */
export function htmlFragmentBlocks(html: string): Block[] {
  return read(html, false).blocks
}
