import type { TokenEncoder } from './token-encoder.ts'

/** The stored form of any other tokenizer: the model's `tokenizer.json` and `tokenizer_config.json`. */
export interface GeneralSettings {
  definition: { added_tokens: { special?: boolean }[] }
  config: object
}

/** Text is read in pieces of about this many characters, so that a huge one costs no more than its start. */
const PIECE_CHARACTERS = 2048

/** An estimate of the library's maps and tries, from the size of their JSON. */
const HEAP_BYTES_PER_FILE_BYTE = 8

/** Just before a space, where every tokenizer starts a new token; failing that, between two characters. */
function pieceEnd(text: string, start: number): number {
  const end = start + PIECE_CHARACTERS
  if (end >= text.length) return text.length
  const space = text.slice(start, end).search(/(?<=\S) \S*$/)
  if (space > 0) return start + space
  return (text.charCodeAt(end) & 0xfc00) === 0xdc00 ? end - 1 : end
}

export async function loadGeneralEncoder(
  { definition, config }: GeneralSettings,
  fileBytes: number,
): Promise<TokenEncoder> {
  const { Tokenizer } = await import('@huggingface/tokenizers')
  const ordinary = definition.added_tokens.filter((token) => !token.special)
  const tokenizer = new Tokenizer({ ...definition, added_tokens: ordinary }, config)
  return {
    bytes: fileBytes * HEAP_BYTES_PER_FILE_BYTE,
    encode(text: string, limit: number): number[] {
      const ids: number[] = []
      for (let start = 0, end = 0; start < text.length && ids.length < limit; start = end) {
        end = pieceEnd(text, start)
        ids.push(...tokenizer.encode(text.slice(start, end), { add_special_tokens: false }).ids)
      }
      return ids.slice(0, limit)
    },
  }
}
