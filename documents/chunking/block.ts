import { NearsideError } from '../../shared/base/errors.ts'

export interface Heading {
  kind: 'heading'
  level: number
  text: string
  anchor?: string
}

export interface Prose {
  /** An `item` is one entry of a list, marker included. */
  kind: 'paragraph' | 'item'
  text: string
}

export interface Code {
  kind: 'code'
  language: string
  text: string
}

export interface Table {
  kind: 'table'
  /** The first row is the header. */
  rows: string[][]
}

export type Content = Prose | Code | Table

/** What every format is read into: the text that a reader of the document sees, in order, without markup. */
export type Block = Heading | Content

/** Each block costs time and memory however short it is. In 8 MiB, this many average 16 bytes. */
export const BLOCKS_MAX = 500_000

export function tooManyBlocks(): NearsideError {
  const detail = `"text" has more than ${BLOCKS_MAX} paragraphs, headings, list items and pages; split the document.`
  return new NearsideError('too_large', detail)
}

const LIST_INDENTS_MAX = 4

/** What an item's text starts with. `depth` is 0 in the outermost list; an item without a `number` has a bullet. */
export function itemMarker(depth: number, number: number | string | undefined): string {
  return `${'  '.repeat(Math.min(depth, LIST_INDENTS_MAX))}${number ? `${number}.` : '-'} `
}

export function collapseSpace(text: string): string {
  return text.replace(/\s+/g, ' ').trim()
}
