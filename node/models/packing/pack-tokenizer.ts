import { Tokenizer } from '@huggingface/tokenizers'
import { z } from 'zod'
import { messageOf, NearsideError } from '../../../shared/base/errors.ts'
import type { ModelManifest } from '../../../shared/model/manifest.ts'
import type { GeneralSettings } from '../../../shared/model/tokenizer/general.ts'
import { packUnigram } from '../../../shared/model/tokenizer/unigram.ts'
import type { WordPieceSettings } from '../../../shared/model/tokenizer/wordpiece.ts'
import type { ModelSource } from '../source.ts'

const definitionSchema = z.looseObject({
  added_tokens: z.array(z.looseObject({ special: z.boolean().optional() })),
})

/** The tokenizers that `WordPiece` reproduces. What neither schema fits goes through `@huggingface/tokenizers`. */
const bertSchema = z.object({
  added_tokens: z.array(z.object({ special: z.literal(true) })),
  normalizer: z.object({
    type: z.literal('BertNormalizer'),
    clean_text: z.literal(true),
    handle_chinese_chars: z.boolean(),
    strip_accents: z.boolean().nullable(),
    lowercase: z.boolean(),
  }),
  pre_tokenizer: z.object({ type: z.literal('BertPreTokenizer') }),
  model: z.object({
    unk_token: z.string(),
    continuing_subword_prefix: z.string(),
    max_input_chars_per_word: z.int().min(1).max(1000),
    vocab: z.record(z.string().regex(/^[^\n]*$/), z.int().nonnegative()),
  }),
})

/** Those that `Unigram` reproduces. */
const xlmSchema = z.object({
  added_tokens: z.array(z.object({ id: z.int(), special: z.literal(true) })),
  normalizer: z.object({ type: z.literal('Precompiled'), precompiled_charsmap: z.string().min(1) }),
  pre_tokenizer: z.object({
    pretokenizers: z.tuple([
      z.object({ type: z.literal('WhitespaceSplit') }),
      z.object({
        type: z.literal('Metaspace'),
        replacement: z.literal('▁'),
        add_prefix_space: z.literal(true).optional(),
        prepend_scheme: z.literal('always').optional(),
      }),
    ]),
  }),
  model: z.object({
    type: z.literal('Unigram'),
    unk_id: z.int().nonnegative(),
    byte_fallback: z.literal(false).optional(),
    vocab: z.array(z.tuple([z.string().regex(/^[^\n]{0,32}$/), z.number()])),
  }),
})

type Frame = Pick<ModelManifest['tokenizer'], 'start' | 'between' | 'end' | 'segmented'>

export interface PackedTokenizer {
  description: Frame & Pick<ModelManifest['tokenizer'], 'kind'>
  file: Uint8Array
  /** One more than the largest id. */
  size: number
  /** Token ids with their special tokens. */
  encode(text: string): number[]
}

function wordPieceSettings({ normalizer, model }: z.infer<typeof bertSchema>): WordPieceSettings {
  const tokens: string[] = []
  for (const [token, id] of Object.entries(model.vocab)) tokens[id] = token
  return {
    lowercase: normalizer.lowercase,
    stripAccents: normalizer.strip_accents ?? normalizer.lowercase,
    splitIdeographs: normalizer.handle_chinese_chars,
    continuation: model.continuing_subword_prefix,
    wordCharactersMax: model.max_input_chars_per_word,
    unknownId: model.vocab[model.unk_token],
    size: tokens.length,
    lines: `${tokens.join('\n')}\n`,
  }
}

function unigramFile({ added_tokens, normalizer, model }: z.infer<typeof xlmSchema>): Uint8Array {
  // Left blank, so that a user's "<s>" is ordinary text.
  const special = new Set(added_tokens.map(({ id }) => id))
  const tokens = model.vocab.map(([token], id) => (special.has(id) ? '' : token))
  const scores = Float32Array.from(model.vocab, ([, score]) => score)
  return packUnigram(tokens, scores, model.unk_id, Buffer.from(normalizer.precompiled_charsmap, 'base64'))
}

/** Learns the special tokens from an encoded pair, whichever kind of post-processor adds them. */
function readFrame(tokenizer: Tokenizer): Frame {
  const [first, second] = ['a', 'b'].map((text) => tokenizer.encode(text, { add_special_tokens: false }).ids)
  const { ids, token_type_ids } = tokenizer.encode('a', { text_pair: 'b', return_token_type_ids: true })
  const firstAt = ids.indexOf(first[0])
  const secondAt = ids.indexOf(second[0], firstAt + first.length)
  return {
    start: ids.slice(0, firstAt),
    between: ids.slice(firstAt + first.length, secondAt),
    end: ids.slice(secondAt + second.length),
    segmented: token_type_ids?.[secondAt] === 1,
  }
}

export async function packTokenizer(source: ModelSource): Promise<PackedTokenizer> {
  const definition = await source.json('tokenizer.json', definitionSchema)
  const config = (await source.optionalJson('tokenizer_config.json', z.looseObject({}))) ?? {}
  let tokenizer: Tokenizer
  let frame: Frame
  try {
    tokenizer = new Tokenizer(definition, config)
    frame = readFrame(tokenizer)
  } catch (cause) {
    throw new NearsideError(
      'unsupported_model',
      `The tokenizer of ${source.name} cannot be used: ${messageOf(cause)}`,
      { cause },
    )
  }
  const bert = bertSchema.safeParse(definition).data
  const xlm = xlmSchema.safeParse(definition).data
  const settings: WordPieceSettings | GeneralSettings = bert
    ? wordPieceSettings(bert)
    : { definition, config }
  return {
    description: { kind: bert ? 'wordpiece' : xlm ? 'unigram' : 'general', ...frame },
    file: xlm ? unigramFile(xlm) : Buffer.from(JSON.stringify(settings)),
    size: [...tokenizer.get_vocab(true).values()].reduce((size, id) => Math.max(size, id + 1), 0),
    encode: (text) => tokenizer.encode(text).ids,
  }
}
