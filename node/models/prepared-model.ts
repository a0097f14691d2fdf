import { open } from 'node:fs/promises'
import { join } from 'node:path'
import { NearsideError } from '../../shared/base/errors.ts'
import type { ModelManifest } from '../../shared/model/manifest.ts'
import type { ModelIdentity, RuntimeName } from '../../shared/model/model.ts'
import type { PartSource } from '../../shared/model/parts.ts'
import { ModelTokenizer } from '../../shared/model/tokenizer/model-tokenizer.ts'

/** A model packed for one runtime, on disk. Plain data, so it can be sent to another thread or process. */
export interface PreparedModel {
  folder: string
  /** The hub name or the folder that it was made from. */
  source: string
  runtime: RuntimeName
  identity: ModelIdentity
  manifest: ModelManifest
}

export function folderParts(folder: string): PartSource {
  return {
    location: folder,
    async readInto(name: string, target: Uint8Array): Promise<boolean> {
      const file = await open(join(folder, name)).catch((cause) => {
        if (cause.code !== 'ENOENT') throw cause
        throw new NearsideError(
          'model_missing',
          `${name} is missing from ${folder}. Prepare the model again.`,
          { cause },
        )
      })
      try {
        return (
          (await file.stat()).size === target.length && (await file.read(target)).bytesRead === target.length
        )
      } finally {
        await file.close()
      }
    },
  }
}

/** The tokenizer alone, without the weights. It is a `TokenCounter`. */
export function loadTokenizer({ manifest, folder }: PreparedModel): Promise<ModelTokenizer> {
  return ModelTokenizer.load(manifest, folderParts(folder))
}

export function expectTask({ manifest }: PreparedModel, task: ModelManifest['task']): void {
  if (manifest.task === task) return
  const names = { embedder: 'an embedder', 'cross-encoder': 'a cross-encoder' }
  throw new NearsideError(
    'unsupported_model',
    `The model ${manifest.name} is ${names[manifest.task]}, but ${names[task]} is needed here.`,
  )
}
