/** Each is about one token. */
const TOKEN = new RegExp(
  [
    '[A-Z]?[a-z]{1,6}|[A-Z]{1,3}',
    '[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Hangul}]',
    '\\p{sc=Cyrillic}{1,5}',
    '[[\\p{L}\\p{M}]--[\\p{ASCII}\\p{sc=Han}]]{1,3}',
    '[[!-~]--[A-Za-z\\d]]{1,2}',
    '\\s{2,8}|[^ ]',
  ].join('|'),
  'gv',
)

/**
 * Tokens in `text` for an LLM whose tokenizer is unknown. It is within a fifth of a recent tokenizer's count
 * (o200k) for code, English, German, Russian, Arabic and Chinese, so a budget holds about as much of each.
 */
export function estimateTokens(text: string): number {
  return text.match(TOKEN)?.length ?? 0
}

/** The longest start of `text` that is estimated at `tokensMax` or fewer. */
export function cutToTokens(text: string, tokensMax: number): string {
  let tokens = 0
  for (const match of text.matchAll(TOKEN)) {
    tokens += 1
    if (tokens > tokensMax) return text.slice(0, match.index)
  }
  return text
}
