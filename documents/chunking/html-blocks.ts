import { type Block, collapseSpace, itemMarker, type Prose, tooManyBlocks } from './block.ts'
import { isMain } from './html-boilerplate.ts'
import { type Attributes, type HtmlListener, parseHtml } from './html-events.ts'
import { HtmlList } from './html-list.ts'
import { ShownHtml } from './html-shown.ts'
import { TableGrid } from './html-table.ts'
import { NOTE_MARK, SCRIPT_END, SCRIPT_MARKS, spellScripts } from './math.ts'

const BLOCK_TAGS = new Set(
  (
    'address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure footer ' +
    'form header hr legend li main ol p section summary ul td th tr table pre h1 h2 h3 h4 h5 h6'
  ).split(' '),
)
const HEADING_TAG = /^h[1-6]$/
const CODE_LANGUAGE = /(?:^|\s)(?:language|highlight)-(?!default|none)([\w+#-]{1,30})/
/** Highlighters put line numbers and code side by side in a table. */
const CODE_TABLE = /\b(?:\w*highlighttable|codehilitetable|lntable|rouge-table|hljs-ln)\b/

/** An outermost `article`. */
interface Article {
  parent: Scope
  blocks: Block[]
}

/** What an element's descendants inherit. */
interface Scope {
  attributes: Attributes
  inMain: boolean
  article?: Article
  language?: string
  /** The outermost element, by its depth, that gathers its text into one block: a heading, a `pre` or a cell. */
  gatherer?: { tag: string; depth: number }
  list?: HtmlList
  table?: { grid: TableGrid | undefined }
}

class BlockReader implements HtmlListener {
  readonly blocks: Block[] = []
  readonly mainBlocks: Block[] = []
  readonly articles: Article[] = []
  readonly #blocksMax: number
  readonly #outer: Scope[] = []
  #scope: Scope = { attributes: {}, inMain: false }
  #text = ''
  #endsLine = true
  #marker = ''
  #codeLanguage = ''
  /** The last id met with no text since: a heading's own, or that of the section which it opens. */
  #anchor: string | undefined

  constructor(blocksMax: number) {
    this.#blocksMax = blocksMax
  }

  open(tag: string, attributes: Attributes): void {
    const parent = this.#scope
    if (tag === 'table' || HEADING_TAG.test(tag)) this.#abandonGrid()
    if (BLOCK_TAGS.has(tag)) this.#breakBlock()
    this.#outer.push(parent)
    this.#scope = { ...parent, attributes }
    if (tag === 'article' && !parent.article) {
      this.#scope.article = { parent, blocks: [] }
      this.articles.push(this.#scope.article)
    }
    this.#enter(tag, attributes, this.#scope)
  }

  text(text: string): void {
    this.#text += text
    if (text !== '') this.#endsLine = text.endsWith('\n')
    if (!this.#scope.gatherer && text.trim() !== '') this.#anchor = undefined
  }

  close(tag: string): void {
    const { gatherer, table } = this.#scope
    if (gatherer?.depth === this.#outer.length) this.#finishGathered(gatherer.tag)
    else if (BLOCK_TAGS.has(tag) || isMain(tag, this.#scope.attributes)) this.#breakBlock()
    if (tag === 'table') this.#emitAll(table?.grid?.toBlocks() ?? [])
    if (tag === 'li') this.#marker = ''
    if (tag === 'ol' && !gatherer) this.#scope.list?.finish()
    if (SCRIPT_MARKS[tag]) this.#text += SCRIPT_END
    if (tag === 'code' && this.#isProse)
      this.#text = this.#text.endsWith('`') ? this.#text.slice(0, -1) : `${this.#text}\``
    this.#scope = this.#outer.pop() ?? this.#scope
  }

  finish(): void {
    this.#breakBlock()
  }

  /** There, inline code is put in backticks, as Markdown's is. */
  get #isProse(): boolean {
    return !/^(?:pre|h\d)$/.test(this.#scope.gatherer?.tag ?? '')
  }

  #enter(tag: string, attributes: Attributes, scope: Scope): void {
    scope.inMain ||= isMain(tag, attributes)
    const named = attributes['data-language'] ?? attributes['data-lang'] ?? ''
    scope.language = CODE_LANGUAGE.exec(`language-${named} ${attributes.class}`)?.[1] ?? scope.language
    if (tag === 'pre' || tag === 'code') this.#codeLanguage = scope.language ?? ''
    const id = attributes.id || (tag === 'a' ? attributes.name : undefined)
    if (id) this.#anchor = scope.gatherer ? (this.#anchor ?? id) : id

    if (tag === 'br') this.text('\n')
    else if (tag === 'img' && attributes.alt) this.#text += ` ${attributes.alt} `
    else if (tag === 'input' && attributes.type === 'checkbox')
      this.#text += attributes.checked === undefined ? ' ☐ ' : ' ☒ '
    else if (tag === 'a' && attributes.href?.includes('#') && this.#text.endsWith(SCRIPT_MARKS.sup ?? ''))
      this.#text += NOTE_MARK
    else if (SCRIPT_MARKS[tag]) this.#text += SCRIPT_MARKS[tag]
    else if (tag === 'code' && this.#isProse) this.#text += '`'
    else if (attributes.class === 'classifier') this.#text += ': '
    else if (scope.gatherer) return
    else if (tag === 'table')
      scope.table = { grid: CODE_TABLE.test(attributes.class ?? '') ? undefined : new TableGrid() }
    else if (tag === 'tr') scope.table?.grid?.startRow()
    else if (tag === 'ul' || tag === 'ol') scope.list = new HtmlList(tag, attributes, scope.list)
    else if (tag === 'li') this.#marker = scope.list?.nextMarker(attributes) ?? itemMarker(0, undefined)
    else if (tag === 'pre' || HEADING_TAG.test(tag) || (scope.table?.grid && /^t[dh]$/.test(tag))) {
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
      if (!this.#endsLine) this.text('\n')
      return
    }
    const text = collapseSpace(this.#takeText())
    // A check box with no label only opens and closes something.
    if (/^[☒☐ ]*$/.test(text)) return
    const block: Prose = { kind: this.#marker === '' ? 'paragraph' : 'item', text: this.#marker + text }
    if (block.kind === 'item') this.#scope.list?.hold(block)
    this.#emit(block)
    this.#marker = ''
  }

  #finishGathered(tag: string): void {
    const text = this.#takeText()
    if (tag === 'pre') {
      this.#emit({ kind: 'code', language: this.#codeLanguage, text })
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
    const text = spellScripts(this.#text)
    this.#text = ''
    this.#endsLine = true
    return text
  }

  #emit(block: Block): void {
    if (this.blocks.push(block) > this.#blocksMax) throw tooManyBlocks()
    if (this.#scope.inMain) this.mainBlocks.push(block)
    this.#scope.article?.blocks.push(block)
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
  const reader = new BlockReader(blocksMax)
  parseHtml(html, new ShownHtml(html, skipsBoilerplate, reader), ...others)
  reader.finish()
  return reader
}

/** The article under the page's first `h1`, with those beside it. Teasers and comments stand elsewhere. */
function leadingArticles({ blocks, articles }: BlockReader): Block[] {
  const title = blocks.find((block) => block.kind === 'heading' && block.level === 1)
  const lead = articles.find(
    (article) => title && article.blocks.length > 1 && article.blocks.includes(title),
  )
  return articles.filter(({ parent }) => parent === lead?.parent).flatMap((article) => article.blocks)
}

/**
 * A page's content, never its navigation or scripts. `isMarked` if a `main` or an `article` says where that is.
 * `others` share the parse.
 */
export function htmlPage(
  html: string,
  blocksMax?: number,
  ...others: HtmlListener[]
): { blocks: Block[]; isMarked: boolean } {
  const reader = read(html, true, blocksMax, ...others)
  const marked = reader.mainBlocks.length > 0 ? reader.mainBlocks : leadingArticles(reader)
  return { blocks: marked.length > 0 ? marked : reader.blocks, isMarked: marked.length > 0 }
}

/** HTML that an author wrote inside a document, where all that shows is content. */
export function htmlFragmentBlocks(html: string): Block[] {
  return read(html, false).blocks
}
