/** A run of glyphs in one font. */
export interface TextRun {
  text: string
  x: number
  /** From the bottom of the page. */
  y: number
  width: number
  font: string
  fontSize: number
  /** In a tagged PDF: its id in the structure tree, or `ARTIFACT`. */
  tag?: string
}

/** What a tagged PDF calls running heads, page numbers and watermarks. */
export const ARTIFACT = 'Artifact'
