import { prepareNative } from '../../node/models/native/prepare-native.ts'
import { DEFAULT_EMBEDDER, DEFAULT_RERANKER, prepareModel } from '../../node/models/prepare.ts'
import { MULTILINGUAL_EMBEDDER, MULTILINGUAL_RERANKER } from '../../node/models/presets.ts'
import { ensureNatsServer } from '../../ops/nats/server-binary.ts'

/** Fetches what the tests share before any of them runs, so that no test's time limit includes a download. */
export async function setup() {
  await ensureNatsServer()
  for (const name of [DEFAULT_EMBEDDER, DEFAULT_RERANKER, MULTILINGUAL_EMBEDDER, MULTILINGUAL_RERANKER])
    await prepareNative(await prepareModel(name), 'cpu')
}
