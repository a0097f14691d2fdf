/** Text to token ids, with no special tokens added. A literal "[SEP]" in the text is ordinary text. */
export interface TokenEncoder {
  /** Roughly the memory held. */
  readonly bytes: number
  /** The first `limit` ids. The work is bounded by the text that those cover, not by the whole. */
  encode(text: string, limit: number): number[]
}
