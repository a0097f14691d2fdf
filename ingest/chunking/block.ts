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

export function collapseSpace(text: string): string {
  return text.replace(/\s+/g, ' ').trim()
}
