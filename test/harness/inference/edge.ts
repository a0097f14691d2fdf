import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { installEdgeModel } from '../../../node/models/edge-assets.ts'
import type { PreparedModel } from '../../../node/models/prepare.ts'
import type { TextKind } from '../../../shared/model/model.ts'
import type { EmbedReply, EmbedRequest } from './model-worker.ts'
import { startWorkerd, type Workerd } from './workerd.ts'

export interface ModelEdge extends Pick<Workerd, 'call' | 'close'> {
  /** The folder that it serves as static assets. */
  assets: string
  embed(model: PreparedModel, texts: string[], kind?: TextKind): Promise<EmbedReply[]>
}

export function embedRequest(
  { identity }: PreparedModel,
  texts: string[],
  kind: TextKind = 'query',
): EmbedRequest {
  return { fingerprint: identity.fingerprint, texts, kind }
}

/** A fresh workerd with `models`, which share a runtime, among its assets. It loads each at its first use. */
export async function startModelEdge(...models: PreparedModel[]): Promise<ModelEdge> {
  const assets = await mkdtemp(join(tmpdir(), 'nearside-assets-'))
  for (const model of models) await installEdgeModel(model, assets)
  const entry = fileURLToPath(new URL(`${models[0].runtime}-worker.ts`, import.meta.url))
  const { call, close } = await startWorkerd(entry, { assets })
  await call('/wake')
  return {
    assets,
    call,
    embed: (model, texts, kind) => call('/embed', embedRequest(model, texts, kind)),
    close: () => close().finally(() => rm(assets, { recursive: true })),
  }
}
