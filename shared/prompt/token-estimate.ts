import { utf8Length } from '../wire/names.ts'

const PIECE = /[A-Z]?[a-z]{1,5}|[A-Z]{1,2}| {2,4}|[^ ]/gu

function tokensIn(piece: string): number {
  return piece.charCodeAt(0) < 0x80 ? 1 : utf8Length(piece) - 1
}

/**
 * Tokens in `text` for an LLM whose tokenizer is unknown. It errs high, so that a budget holds: every
 * digit, mark and five letters count as one, and other scripts as nearly one for each byte.
 */
export function estimateTokens(text: string): number {
  let tokens = 0
  for (const [piece] of text.matchAll(PIECE)) tokens += tokensIn(piece)
  return tokens
}

/** The longest start of `text` that is estimated at `tokensMax` or fewer. */
export function cutToTokens(text: string, tokensMax: number): string {
  let tokens = 0
  for (const match of text.matchAll(PIECE)) {
    tokens += tokensIn(match[0])
    if (tokens > tokensMax) return text.slice(0, match.index)
  }
  return text
}
