/** What a model's vocabulary shows of the text that it was trained on. It needs no list of models. */
import type { TokenCounter } from './model.ts'

const known = new WeakMap<TokenCounter, boolean>()

/** Whether it has whole tokens for English words, and must spell out the commonest words of other languages. */
export function readsOnlyEnglish(tokenizer: TokenCounter): boolean {
  const verdict =
    known.get(tokenizer) ??
    (tokenizer.count('although government understanding') === 3 &&
      tokenizer.count('также nicht porque لكن') > 8)
  known.set(tokenizer, verdict)
  return verdict
}

/** A word with a token of its own is a real one, and no typo. */
export function knowsWord(tokenizer: TokenCounter, word: string): boolean {
  return tokenizer.count(word) === 1 || (word.endsWith('s') && tokenizer.count(word.slice(0, -1)) === 1)
}
