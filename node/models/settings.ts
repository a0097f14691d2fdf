import { z } from 'zod'

/** What computes a model in Node: ONNX Runtime on the processor or a GPU, or the WASM kernel. */
export const DEVICES = ['cpu', 'cuda', 'coreml', 'dml', 'wasm'] as const

export type Device = (typeof DEVICES)[number]

/** An optional file in a model's folder. What it says overrides the model's own files. */
export const SETTINGS_FILE = 'nearside.json'

export const settingsSchema = z.strictObject({
  format: z.literal(1).optional(),
  name: z.string().min(1).optional(),
  pooling: z.enum(['mean', 'cls']).optional(),
  queryPrefix: z.string().optional(),
  passagePrefix: z.string().optional(),
  /** The hash that a file must have, by its path in the model. */
  sha256: z.record(z.string(), z.string().regex(/^[0-9a-f]{64}$/)).optional(),
})

export type ModelSettings = z.infer<typeof settingsSchema>
