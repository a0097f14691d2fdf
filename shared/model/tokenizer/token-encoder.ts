/** Text to token ids, with no special tokens added. A literal "[SEP]" in the text is ordinary text. */
export interface TokenEncoder {
  /** Roughly the memory held. */
  readonly bytes: number
  /** The first `limit` ids. The work is bounded by the text that those cover, not by the whole. */
  encode(text: string, limit: number): number[]
}

/** Text is read in pieces of about this many characters, so that a huge one costs no more than its start. */
const PIECE_CHARACTERS = 2048

/** Just before a space, where every tokenizer starts a new token; failing that, between two characters. */
export function pieceEnd(text: string, start: number): number {
  const end = start + PIECE_CHARACTERS
  if (end >= text.length) return text.length
  const space = text.slice(start, end).search(/(?<=\S) \S*$/)
  if (space > 0) return start + space
  return (text.charCodeAt(end) & 0xfc00) === 0xdc00 ? end - 1 : end
}
