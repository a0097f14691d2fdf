import { shellWord } from '../system/shell-word.ts'
import type { ModelSettings } from './settings.ts'

export const DEFAULT_EMBEDDER = 'sentence-transformers/all-MiniLM-L6-v2'
export const DEFAULT_RERANKER = 'cross-encoder/ms-marco-MiniLM-L6-v2'
export const MULTILINGUAL_EMBEDDER = 'sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2'
export const MULTILINGUAL_RERANKER = 'cross-encoder/mmarco-mMiniLMv2-L12-H384-v1'

export interface HubRepository {
  name: string
  /** A commit. Without one, `main` as it stands at the first download. */
  revision?: string
}

/** What a model's own files leave unsaid, and the versions that were tested. */
export interface Preset extends HubRepository {
  summary: string
  aliases?: string[]
  englishOnly?: true
  /** Another repository that holds the `onnx/` folder for the same weights. */
  onnx?: HubRepository
  settings: ModelSettings
}

const BERT_TOKENIZER = 'd241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66'

export const PRESETS: readonly Preset[] = [
  {
    name: DEFAULT_EMBEDDER,
    summary: 'The default embedder: 6 layers, 384 dimensions, 256 tokens',
    englishOnly: true,
    revision: '1110a243fdf4706b3f48f1d95db1a4f5529b4d41',
    aliases: ['Xenova/all-MiniLM-L6-v2'],
    onnx: { name: 'Xenova/all-MiniLM-L6-v2', revision: '751bff37182d3f1213fa05d7196b954e230abad9' },
    settings: {
      sha256: {
        'config.json': '953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41',
        'tokenizer.json': 'be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037',
        'model.safetensors': '53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db',
        'onnx/model_quantized.onnx': 'afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1',
      },
    },
  },
  {
    name: 'intfloat/e5-small-v2',
    summary: 'An embedder at twice the cost: 12 layers, 384 dimensions, 512 tokens',
    englishOnly: true,
    revision: 'ffb93f3bd4047442299a41ebb6fa998a38507c52',
    settings: {
      queryPrefix: 'query: ',
      passagePrefix: 'passage: ',
      sha256: {
        'config.json': '5dfb0363cd0243be179c03bcaafd1542d0fbb95e8cbcf575fff3e229342adc2f',
        'tokenizer.json': BERT_TOKENIZER,
        'model.safetensors': '45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1',
      },
    },
  },
  {
    name: DEFAULT_RERANKER,
    summary: 'The default reranker: 6 layers, 512 tokens',
    revision: '233902d25c440f23af6f7d6e94d2946bac0bee0a',
    aliases: ['cross-encoder/ms-marco-MiniLM-L-6-v2'],
    settings: {
      sha256: {
        'config.json': '380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc',
        'tokenizer.json': BERT_TOKENIZER,
        'model.safetensors': '821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae',
      },
    },
  },
  {
    name: 'cross-encoder/ms-marco-TinyBERT-L2-v2',
    summary: 'A far cheaper, less accurate reranker: 2 narrow layers, 512 tokens',
    revision: '81d1926f67cb8eee2c2be17ca9f793c7c3bd20cc',
    aliases: ['cross-encoder/ms-marco-TinyBERT-L-2-v2'],
    settings: {
      sha256: {
        'config.json': '2144195e107cd7ea61556478e7add12986ebfbc3085f924fc0b90c2410604879',
        'tokenizer.json': BERT_TOKENIZER,
        'model.safetensors': 'a0e7364ddf91ff7028f1102e1b91ac7a72e3db4061241bd84efe45c72c9af03a',
      },
    },
  },
  {
    name: MULTILINGUAL_EMBEDDER,
    summary: 'The embedder for 50 languages: 12 layers, 384 dimensions, 128 tokens',
    revision: 'e8f8c211226b894fcb81acc59f3b34ba3efd5f42',
    settings: {
      sha256: {
        'config.json': '6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e',
        'tokenizer.json': '2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8',
        'model.safetensors': 'eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b',
      },
    },
  },
  {
    name: MULTILINGUAL_RERANKER,
    summary: 'The reranker that goes with it: 12 layers, 512 tokens',
    revision: '1427fd652930e4ba29e8149678df786c240d8825',
    settings: {
      sha256: {
        'config.json': 'cc2cfe51aa3fd759d21d21acf5dfd6994aa67a3c9210636d22e143699d336c77',
        'tokenizer.json': '62c24cdc13d4c9952d63718d6c9fa4c287974249e16b7ade6d5a85e7bbb75626',
        'model.safetensors': '5daeca2481a76b5976a2bdc32f0a78532b6716da4f8cd3ff59460ef8d2f359b4',
      },
    },
  },
]

/** Accepts a preset's name with or without its owner, in any case. */
export function findPreset(name: string): Preset | undefined {
  const wanted = name.toLowerCase()
  const matches = (known: string): boolean => [known, known.split('/')[1]].includes(wanted)
  return PRESETS.find((preset) =>
    [preset.name, ...(preset.aliases ?? [])].some((known) => matches(known.toLowerCase())),
  )
}

/** The reranker that goes with an embedder. */
export function rerankerFor(embedder: string | undefined): string {
  return findPreset(embedder ?? '')?.name === MULTILINGUAL_EMBEDDER ? MULTILINGUAL_RERANKER : DEFAULT_RERANKER
}

export function multilingualAdvice(tenant: string): string {
  const command = `nearside tenant set ${shellWord(tenant)} --multilingual`
  return `Most documents are not in English, and the model reads only English, so they are found by keyword alone. To search them by meaning: ${command}`
}
