/** A prepared model is a manifest, `<runtime>.json`, and the checksummed parts that it lists. */
import { z } from 'zod'
import { NearsideError } from '../base/errors.ts'
import type { RuntimeName } from './model.ts'

/** Raise this when a model that is already prepared could no longer be read. */
export const MODEL_FORMAT = 1

const size = z.int().positive()
const tokenIds = z.array(z.int().nonnegative())
const parts = z.array(z.object({ name: z.string().regex(/^\w[\w.-]*$/), bytes: size, sha256: z.string() }))

const bertShape = z.object({
  layers: size,
  width: size,
  heads: size,
  innerWidth: size,
  vocabularySize: size,
  positions: size,
  epsilon: z.number(),
  /** The row of the position table at which a text starts. RoBERTa skips two. */
  firstPosition: z.int().nonnegative().optional(),
  /** Set where the token table is too large to load, and is read by page from `files.tokenPages`. */
  paged: z.literal(true).optional(),
})

const denseShape = z.object({ inputs: size, outputs: size, activation: z.enum(['identity', 'tanh']) })

const manifestSchema = z.object({
  format: z.literal(MODEL_FORMAT),
  name: z.string(),
  fingerprint: z.string(),
  task: z.enum(['embedder', 'cross-encoder']),
  pooling: z.enum(['mean', 'cls']),
  dimension: size,
  prefixes: z.object({ query: z.string(), passage: z.string() }),
  /** The window, special tokens included. */
  tokensMax: size,
  tokenizer: z.object({
    kind: z.enum(['wordpiece', 'unigram', 'general']),
    /** Whether text is lower-cased before the tokenizer's own normalizer sees it. */
    lowercase: z.boolean(),
    /** The special tokens around a text, and between the texts of a pair. */
    start: tokenIds,
    between: tokenIds,
    end: tokenIds,
    /** Whether the second text of a pair has a segment embedding of its own. */
    segmented: z.boolean(),
  }),
  network: z.discriminatedUnion('runtime', [
    z.object({ runtime: z.literal('tuned'), shape: bertShape }),
    z.object({ runtime: z.literal('onnx') }),
  ]),
  /** Float32 layers after pooling: a projection, or a cross-encoder's classifier. */
  head: z.array(denseShape),
  files: z.object({
    tokenizer: parts,
    graph: parts,
    weights: parts,
    head: parts,
    tokenPages: parts.default([]),
  }),
})

export type BertShape = z.infer<typeof bertShape>
export type DenseShape = z.infer<typeof denseShape>
export type ModelManifest = z.infer<typeof manifestSchema>
export type FilePart = z.infer<typeof parts>[number]

export function manifestName(runtime: RuntimeName): string {
  return `${runtime}.json`
}

/** `origin` says where the text came from, for errors. */
export function parseManifest(text: string, origin: string): ModelManifest {
  let json: { format?: unknown } | null
  try {
    json = JSON.parse(text)
  } catch (cause) {
    throw new NearsideError('corrupt_data', `${origin} is not JSON. Prepare the model again.`, { cause })
  }
  if (typeof json?.format === 'number' && json.format !== MODEL_FORMAT) {
    throw new NearsideError(
      'unsupported_format',
      `${origin} has model format ${json.format}, and this version reads ${MODEL_FORMAT}. Prepare the model again with this version.`,
    )
  }
  const { data, error } = manifestSchema.safeParse(json)
  if (data) return data
  const field = error.issues[0].path.join('.') || 'its content'
  throw new NearsideError('corrupt_data', `${origin} is damaged: ${field} is wrong. Prepare the model again.`)
}
