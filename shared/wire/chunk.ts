export const TEXT_FORMATS = ['text', 'markdown', 'html'] as const

export type TextFormat = (typeof TEXT_FORMATS)[number]

/** A passage of a document: the unit that is embedded, searched and cited. */
export interface Chunk {
  text: string
  /** The headings above the passage, outermost first. */
  headings: string[]
  /** Counted from 1, where the document has pages. */
  page?: number
  /** The URL fragment, without `#`, that leads to the passage. */
  anchor?: string
  /** Set when the title would crowd the passage out of the model's window: how much of it is read. */
  titleCharsMax?: number
}

/** What both the embedder and the keyword index read: the passage, after the title and headings that place it. */
export function searchableText(title: string | undefined, chunk: Chunk): string {
  const context = [
    title?.slice(0, chunk.titleCharsMax) ?? '',
    ...chunk.headings.filter((heading) => heading !== title),
  ]
  return [...context.filter((line) => line !== ''), chunk.text].join('\n')
}
