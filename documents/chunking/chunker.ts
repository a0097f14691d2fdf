import { NearsideError } from '../../shared/base/errors.ts'
import type { TokenCounter } from '../../shared/model/model.ts'
import { type Chunk, searchableText, type TextFormat } from '../../shared/wire/chunk.ts'
import { BLOCKS_MAX, type Block, type Content, type Heading, tooManyBlocks } from './block.ts'
import { FragmentCutter } from './fragments.ts'
import { htmlPage } from './html-blocks.ts'
import { markdownBlocks } from './markdown-blocks.ts'
import { pack } from './packing.ts'
import { splitLazily, textBlocks } from './text-blocks.ts'

export interface ChunkableDocument {
  text: string
  format?: TextFormat
  title?: string
}

export interface ChunkingOptions {
  tokenizer: TokenCounter
  /** The most tokens in `searchableText(title, chunk)`. */
  tokensMax: number
  /** If given, a document of more chunks, or of more than `BLOCKS_MAX` blocks, is `too_large`. */
  chunksMax?: number
}

/** A tokenizer may count a megabyte without spaces as one unknown token, so length is bounded as well. */
const CHARS_PER_TOKEN_MAX = 16

// The shares of the window that context may take. The passage always keeps the remaining 5/12.
const TITLE_SHARE = 1 / 3
const HEADINGS_SHARE = 1 / 4

// At three bytes a character, a chunk's text stays under 16 KiB and its headings under 2 KiB, whatever the window.
const TEXT_CHARS_MAX = 5400
const HEADINGS_CHARS_MAX = 680

const ANCHOR_CHARS_MAX = 200
const PAGE_BREAK = /\f/g

const READERS: Record<TextFormat, (text: string, blocksMax: number) => Iterable<Block>> = {
  text: textBlocks,
  markdown: markdownBlocks,
  html: (html, blocksMax) => htmlPage(html, blocksMax).blocks,
}

interface OpenHeading extends Heading {
  tokens: number
  /** Whether some chunk carries it, as all do the title. One that none does becomes a chunk itself. */
  carried: boolean
}

type Place = Omit<Chunk, 'text'>

/** `index`, or the one before it if it would part a surrogate pair. */
function codePointBoundary(text: string, index: number): number {
  return /[\udc00-\udfff]/.test(text.charAt(index)) ? index - 1 : index
}

/** Each half of a code block keeps its fences, by which an answer knows that the block was cut. */
function halves(text: string, middle: number): string[] {
  const lineEnd = text.indexOf('\n', middle)
  const block = [...text.matchAll(/^((`{3,}).*\n)[\s\S]*?\n\2$/gm)].find(
    ({ 0: whole, 1: opening, 2: fence, index }) =>
      index + opening.length < lineEnd && lineEnd < index + whole.length - fence.length - 1,
  )
  if (block) return [`${text.slice(0, lineEnd)}\n${block[2]}`, block[1] + text.slice(lineEnd + 1)]
  const gapAt = middle + Math.max(text.slice(middle).search(/\s/), 0)
  return [text.slice(0, gapAt).trimEnd(), text.slice(gapAt).trimStart()]
}

class DocumentChunker {
  readonly #tokenizer: TokenCounter
  readonly #tokensMax: number
  readonly #cutter: FragmentCutter
  readonly #title: string
  readonly #titleTokens: number
  readonly #titleCut: Pick<Chunk, 'titleCharsMax'>
  readonly #headings: OpenHeading[] = []
  #section: Content[] = []
  #page: number | undefined

  constructor(title: string, { tokenizer, tokensMax }: ChunkingOptions) {
    this.#tokenizer = tokenizer
    this.#tokensMax = tokensMax
    this.#cutter = new FragmentCutter(tokenizer)
    this.#title = title
    const read = this.#clip(title, TITLE_SHARE, TEXT_CHARS_MAX)
    this.#titleTokens = tokenizer.count(read)
    this.#titleCut = read === title ? {} : { titleCharsMax: read.length }
  }

  *read(blocks: Iterable<Block>, page: number | undefined): Generator<Chunk> {
    this.#page = page
    for (const block of blocks) {
      if ('text' in block && block.text.trim() === '') continue
      if (block.kind === 'heading') yield* this.#openHeading(block)
      else this.#section.push(block)
    }
    yield* this.#finishSection()
  }

  *closeHeadings(level: number): Generator<Chunk> {
    for (let last = this.#headings.at(-1); last && last.level >= level; last = this.#headings.at(-1)) {
      if (!last.carried) this.#section.push({ kind: 'paragraph', text: last.text })
      yield* this.#finishSection()
      this.#headings.pop()
    }
  }

  *#openHeading(heading: Heading): Generator<Chunk> {
    yield* this.#finishSection()
    yield* this.closeHeadings(heading.level)
    const text = this.#clip(heading.text, HEADINGS_SHARE, HEADINGS_CHARS_MAX)
    const tokens = text === this.#title ? 0 : this.#tokenizer.count(text)
    this.#headings.push({ ...heading, text, tokens, carried: text === this.#title })
    if (text !== heading.text) this.#section.push({ kind: 'paragraph', text: heading.text })
  }

  *#finishSection(): Generator<Chunk> {
    const blocks = this.#section
    if (blocks.length === 0) return
    this.#section = []

    // The nearest headings say the most, so the outermost are the first to go.
    const path = this.#headings.filter((heading) => heading.text !== '')
    const pathTokens = (): number => path.reduce((sum, heading) => sum + heading.tokens, 0)
    const pathChars = (): number => path.reduce((sum, heading) => sum + heading.text.length, 0)
    while (pathTokens() > this.#tokensMax * HEADINGS_SHARE || pathChars() > HEADINGS_CHARS_MAX) path.shift()
    for (const heading of path) heading.carried = true

    const place = { headings: path.map((heading) => heading.text), ...this.#location(), ...this.#titleCut }
    const tokens = this.#tokensMax - this.#titleTokens - pathTokens()
    const room = { tokens, chars: Math.min(this.#tokensMax * CHARS_PER_TOKEN_MAX, TEXT_CHARS_MAX) }
    for (const { text } of pack(this.#cutter.cut(blocks, room), room)) yield* this.#verified(text, place)
  }

  #location(): Pick<Chunk, 'page' | 'anchor'> {
    if (this.#page !== undefined) return { page: this.#page, anchor: `page=${this.#page}` }
    const linked = this.#headings.findLast(({ anchor }) => anchor && anchor.length <= ANCHOR_CHARS_MAX)
    return linked ? { anchor: linked.anchor } : {}
  }

  /** Packing adds up the tokens of fragments, but joined text can count for more. This is the guarantee. */
  *#verified(text: string, place: Place): Generator<Chunk> {
    const chunk = { text, ...place }
    if (this.#tokenizer.count(searchableText(this.#title, chunk)) <= this.#tokensMax) {
      yield chunk
      return
    }
    const middle = codePointBoundary(text, Math.floor(text.length / 2))
    if (middle === 0) {
      yield { ...chunk, headings: [], titleCharsMax: 0 }
      return
    }
    for (const half of halves(text, middle)) {
      if (half !== '') yield* this.#verified(half, place)
    }
  }

  /** A start of `text` that fits a share of the window. */
  #clip(text: string, share: number, charsMax: number): string {
    const tokensMax = Math.floor(this.#tokensMax * share)
    let length = Math.min(text.length, tokensMax * CHARS_PER_TOKEN_MAX, charsMax)
    for (;;) {
      const start = text.slice(0, codePointBoundary(text, length))
      const tokens = this.#tokenizer.count(start)
      if (tokens <= tokensMax || start === '') return start
      length = Math.floor((start.length * tokensMax) / tokens)
    }
  }
}

/** As `chunkDocument`, one chunk at a time, so that the caller can yield to the event loop or stop early. */
export function* iterateChunks(document: ChunkableDocument, options: ChunkingOptions): Generator<Chunk> {
  const { format = 'text', title = '' } = document
  const text = document.text
    .toWellFormed()
    .replace(/^\ufeff/, '')
    .replace(/\r\n?/g, '\n')
  const isPaged = format !== 'html' && text.includes('\f')
  const chunker = new DocumentChunker(title.toWellFormed(), options)
  const { chunksMax = Infinity } = options
  let blocksLeft = chunksMax === Infinity ? Infinity : BLOCKS_MAX

  function* blocksOf(page: string): Generator<Block> {
    for (const block of READERS[format](page, blocksLeft)) {
      if (--blocksLeft < 0) throw tooManyBlocks()
      yield block
    }
  }

  function* bodyChunks(): Generator<Chunk> {
    let number = 0
    for (const page of isPaged ? splitLazily(text, PAGE_BREAK) : [text]) {
      number += 1
      if (isPaged && --blocksLeft < 0) throw tooManyBlocks()
      if (page.trim() !== '') yield* chunker.read(blocksOf(page), isPaged ? number : undefined)
    }
    yield* chunker.closeHeadings(1)
  }

  let count = 0
  for (const chunk of bodyChunks()) {
    if (++count > chunksMax) {
      const detail = `"text" makes more than ${chunksMax} chunks, which no shard holds (shardChunksMax); split the document.`
      throw new NearsideError('too_large', detail)
    }
    yield chunk
  }
  if (count === 0) yield* chunker.read(textBlocks(title.toWellFormed()), undefined)
}

/**
 * Cuts a document into passages that fit the model's window together with their title and headings. A chunk never
 * crosses a heading or a page break (a form feed). Paragraphs, code and tables stay whole where they fit.
 */
export function chunkDocument(document: ChunkableDocument, options: ChunkingOptions): Chunk[] {
  return [...iterateChunks(document, options)]
}
