import { pieceEnd, type TokenEncoder } from './token-encoder.ts'

/** The stored form of any other tokenizer: the model's `tokenizer.json` and `tokenizer_config.json`. */
export interface GeneralSettings {
  definition: { added_tokens: { special?: boolean }[] }
  config: object
}

/** An estimate of the library's maps and tries, from the size of their JSON. */
const HEAP_BYTES_PER_FILE_BYTE = 8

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
