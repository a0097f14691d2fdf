/** Reads what a model is from its transformers and sentence-transformers files. */
import { posix } from 'node:path'
import { z } from 'zod'
import { NearsideError } from '../../../shared/base/errors.ts'
import type { BertShape, DenseShape, ModelManifest } from '../../../shared/model/manifest.ts'
import { SETTINGS_FILE } from '../settings.ts'
import type { ModelSource } from '../source.ts'
import { Safetensors } from './safetensors.ts'

/** Attention's time and memory grow with the square of this. */
const TOKENS_MAX = 512

/** A larger token table is most of a model, and a query reads about twenty rows of it. */
const LOADED_TOKENS_MAX = 65_536

const size = z.int().positive()
const configSchema = z.looseObject({
  model_type: z.string(),
  architectures: z.array(z.string()).nullish(),
  id2label: z.record(z.string(), z.unknown()).optional(),
  hidden_size: size.optional(),
  dim: size.optional(),
  max_position_embeddings: size.optional(),
  pad_token_id: z.int().nonnegative().nullish(),
})
const bertSchema = z
  .object({
    model_type: z.enum(['bert', 'roberta', 'xlm-roberta']),
    hidden_act: z.literal('gelu').default('gelu'),
    position_embedding_type: z.literal('absolute').nullish(),
    is_decoder: z.literal(false).optional(),
    num_hidden_layers: size,
    hidden_size: size,
    num_attention_heads: size,
    intermediate_size: size,
    vocab_size: size,
    layer_norm_eps: z.number().default(1e-12),
  })
  .refine((config) => config.hidden_size % config.num_attention_heads === 0, {
    path: ['num_attention_heads'],
  })
const modulesSchema = z.array(z.object({ path: z.string().regex(/^(\w[\w.-]*)?$/), type: z.string() }))
const windowSchema = z.object({ max_seq_length: size.nullish(), do_lower_case: z.boolean().optional() })
const promptsSchema = z.object({ prompts: z.record(z.string(), z.string().nullable()).nullish() })
const denseSchema = z.object({ in_features: size, out_features: size, activation_function: z.string() })

export interface DenseLayer {
  shape: DenseShape
  weights: Float32Array
  biases: Float32Array
}

export interface ModelDescription extends Pick<ModelManifest, 'task' | 'pooling' | 'prefixes' | 'tokensMax'> {
  config: z.infer<typeof configSchema>
  width: number
  lowercase: boolean
  /** sentence-transformers' dense layers after pooling, and the hashes of their files. */
  projection: (DenseLayer & { sha256: string | undefined })[]
}

function unsupported(source: ModelSource, problem: string): NearsideError {
  return new NearsideError('unsupported_model', `The model ${source.name} ${problem}.`)
}

/** RoBERTa numbers a text's positions on from its padding token's id. */
function firstPositionOf({ model_type, pad_token_id }: ModelDescription['config']): number {
  return model_type.endsWith('roberta') ? (pad_token_id ?? 1) + 1 : 0
}

export function readDense(tensors: Safetensors, name: string, shape: DenseShape): DenseLayer {
  const { inputs, outputs } = shape
  const biases = tensors.has(`${name}.bias`)
    ? tensors.read(`${name}.bias`, [outputs])
    : new Float32Array(outputs)
  return { shape, weights: tensors.read(`${name}.weight`, [outputs, inputs]), biases }
}

async function readProjection(
  source: ModelSource,
  folder: string,
  inputs: number,
): Promise<ModelDescription['projection'][number]> {
  const config = await source.json(posix.join(folder, 'config.json'), denseSchema)
  const activation = config.activation_function.split('.').at(-1)?.toLowerCase()
  if (activation !== 'identity' && activation !== 'tanh') {
    throw unsupported(
      source,
      `has the activation ${config.activation_function} in ${folder}; Identity and Tanh are supported`,
    )
  }
  const path = posix.join(folder, 'model.safetensors')
  const tensors = new Safetensors(await source.read(path), `${path} of ${source.name}`)
  const layer = readDense(tensors, 'linear', { inputs, outputs: config.out_features, activation })
  return { ...layer, sha256: await source.hash(path) }
}

async function readPooling(
  source: ModelSource,
  folder: string | undefined,
  prefixed: boolean,
): Promise<ModelManifest['pooling']> {
  if (source.settings.pooling) return source.settings.pooling
  if (folder === undefined) {
    // A guess would give plausible vectors and poor results.
    throw unsupported(
      source,
      `does not say how it pools. Use its sentence-transformers repository, or a folder with {"pooling": "mean"} or "cls" in ${SETTINGS_FILE}`,
    )
  }
  const config = await source.json(posix.join(folder, 'config.json'), z.record(z.string(), z.unknown()))
  if (prefixed && config.include_prompt === false)
    throw unsupported(source, 'leaves its prefix out of pooling, which is not supported')
  // Newer files name the mode; older ones have a flag for each.
  const flags = Object.keys(config).filter((key) => key.startsWith('pooling_mode_') && config[key] === true)
  const mode = String(config.pooling_mode ?? flags.map((flag) => flag.slice('pooling_mode_'.length)))
  if (mode === 'mean' || mode === 'mean_tokens') return 'mean'
  if (mode === 'cls' || mode === 'cls_token') return 'cls'
  throw unsupported(source, `pools by "${mode}"; mean and CLS pooling are supported`)
}

async function describeEmbedder(
  source: ModelSource,
  width: number,
): Promise<Pick<ModelDescription, 'pooling' | 'prefixes' | 'projection'>> {
  const prompts =
    (await source.optionalJson('config_sentence_transformers.json', promptsSchema))?.prompts ?? {}
  const prefixes = {
    query: source.settings.queryPrefix ?? prompts.query ?? '',
    passage: source.settings.passagePrefix ?? (prompts.document || prompts.passage || prompts.corpus || ''),
  }
  const modules = (await source.optionalJson('modules.json', modulesSchema)) ?? []
  const projection: ModelDescription['projection'] = []
  let poolingFolder: string | undefined
  for (const [index, { path, type }] of modules.entries()) {
    const kind = type.split('.').at(-1)
    if (kind === 'Pooling') poolingFolder = path
    else if (kind === 'Dense')
      projection.push(await readProjection(source, path, projection.at(-1)?.shape.outputs ?? width))
    else if (kind !== 'Transformer' && !(kind === 'Normalize' && index === modules.length - 1)) {
      throw unsupported(
        source,
        `has the module ${type}; Transformer, Pooling, Dense and a final Normalize are supported`,
      )
    }
  }
  const pooling = await readPooling(source, poolingFolder, prefixes.query + prefixes.passage !== '')
  return { pooling, prefixes, projection }
}

export async function describeModel(source: ModelSource): Promise<ModelDescription> {
  const config = await source.json('config.json', configSchema)
  const width = config.hidden_size ?? config.dim
  if (!width)
    throw unsupported(source, `is a ${config.model_type}, which is not a text encoder that Nearside can run`)
  const window = await source.optionalJson('sentence_bert_config.json', windowSchema)
  const tokenizer = await source.optionalJson(
    'tokenizer_config.json',
    z.object({ model_max_length: z.number().nullish() }),
  )
  const stated = window?.max_seq_length ?? tokenizer?.model_max_length ?? TOKENS_MAX
  const tokensMax = Math.min(
    stated,
    (config.max_position_embeddings ?? Infinity) - firstPositionOf(config),
    TOKENS_MAX,
  )
  const common = { config, width, tokensMax, lowercase: window?.do_lower_case ?? false }

  if (!config.architectures?.some((name) => name.endsWith('ForSequenceClassification'))) {
    return { ...common, task: 'embedder', ...(await describeEmbedder(source, width)) }
  }
  const labels = config.id2label ? Object.keys(config.id2label).length : Number(config.num_labels ?? 2)
  if (labels !== 1) throw unsupported(source, `classifies into ${labels} labels; a reranker gives one score`)
  return {
    ...common,
    task: 'cross-encoder',
    pooling: 'cls',
    prefixes: { query: '', passage: '' },
    projection: [],
  }
}

/** The shape for the tuned runtime, or the setting that rules it out. */
export function bertShapeOf({ config, tokensMax }: ModelDescription): BertShape | { reason: string } {
  const { data, error } = bertSchema.safeParse(config)
  if (!data) {
    const key = String(error.issues[0].path[0])
    return { reason: `its config.json has ${key} = ${JSON.stringify(config[key])}` }
  }
  return {
    layers: data.num_hidden_layers,
    width: data.hidden_size,
    heads: data.num_attention_heads,
    innerWidth: data.intermediate_size,
    vocabularySize: data.vocab_size,
    positions: tokensMax,
    epsilon: data.layer_norm_eps,
    firstPosition: firstPositionOf(config) || undefined,
    paged: data.vocab_size > LOADED_TOKENS_MAX || undefined,
  }
}
