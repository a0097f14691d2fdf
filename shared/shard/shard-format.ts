// What a stored shard holds, inside its frames, in order:
//
//   version u32 | model as JSON | id table | chunk table | metadata index | keyword index | vector index
import { NearsideError } from '../base/errors.ts'
import type { ModelIdentity } from '../model/model.ts'
import { ChunkTable } from './chunk-table.ts'
import { MetadataIndex } from './filter/metadata-index.ts'
import { FrameReader, type Parts, uint32Bytes, writeFrames } from './frames.ts'
import { IdTable } from './id-table.ts'
import { KeywordIndex } from './keyword/keyword-index.ts'
import type { ShardKernel } from './memory-pool.ts'
import { VectorIndex } from './vector-index.ts'

export const SHARD_FORMAT_VERSION = 1

export interface ShardContents {
  ids: IdTable
  chunks: ChunkTable
  metadata: MetadataIndex
  keywords: KeywordIndex
  vectors: VectorIndex
}

export function writeShard(contents: ShardContents, model: ModelIdentity): Generator<Uint8Array> {
  return writeFrames(sections(contents, model))
}

export async function readShard(
  kernel: ShardKernel,
  parts: Parts,
  model: ModelIdentity,
): Promise<ShardContents> {
  const reader = new FrameReader(parts)
  let vectors: VectorIndex | undefined
  try {
    await checkHeader(reader, model)
    const ids = await IdTable.load(reader)
    const chunks = await ChunkTable.load(reader)
    const metadata = await restorePieces(reader, new MetadataIndex())
    const keywords = await restorePieces(reader, new KeywordIndex())
    vectors = await VectorIndex.load(kernel, model.dimension, reader)
    await reader.finish()
    return { ids, chunks, metadata, keywords, vectors }
  } catch (error) {
    vectors?.dispose()
    await reader.close()
    throw error
  }
}

function* sections(contents: ShardContents, model: ModelIdentity): Generator<Uint8Array> {
  const { name, fingerprint, pooling, dimension } = model
  const identity = new TextEncoder().encode(JSON.stringify({ name, fingerprint, pooling, dimension }))
  yield uint32Bytes(SHARD_FORMAT_VERSION, identity.length)
  yield identity
  yield* contents.ids.serialize()
  yield* contents.chunks.serialize(contents.ids.usedSlotEnd())
  yield* delimitPieces(contents.metadata.serialize())
  yield* delimitPieces(contents.keywords.serialize())
  yield* contents.vectors.serialize()
}

async function checkHeader(reader: FrameReader, model: ModelIdentity): Promise<void> {
  const [version] = await reader.readUint32s(1)
  if (version !== SHARD_FORMAT_VERSION) {
    const detail = `The shard has format ${version}, and this release reads format ${SHARD_FORMAT_VERSION}. Upgrade Nearside.`
    throw new NearsideError('unsupported_format', detail)
  }
  const [identityBytes] = await reader.readUint32s(1)
  const stored: ModelIdentity = JSON.parse(new TextDecoder().decode(await reader.read(identityBytes)))
  const agree = (field: keyof ModelIdentity): boolean => stored[field] === model[field]
  if (agree('fingerprint') && agree('pooling') && agree('dimension')) return
  const detail =
    `The shard was built with ${describe(stored)}, but is being opened with ${describe(model)}. ` +
    'Use the first model, or build the shard again with the second.'
  throw new NearsideError('model_mismatch', detail)
}

function describe({ name, pooling, dimension, fingerprint }: ModelIdentity): string {
  return `${name} (${pooling} pooling, ${dimension} dimensions, fingerprint ${fingerprint.slice(0, 16)})`
}

/** Each piece follows its length, and a length of zero ends the list. */
function* delimitPieces(pieces: Iterable<Uint8Array>): Generator<Uint8Array> {
  for (const piece of pieces) {
    if (piece.length === 0) continue
    yield uint32Bytes(piece.length)
    yield piece
  }
  yield uint32Bytes(0)
}

async function restorePieces<Index extends { restore(piece: Uint8Array): void }>(
  reader: FrameReader,
  index: Index,
): Promise<Index> {
  for (;;) {
    const [length] = await reader.readUint32s(1)
    if (length === 0) return index
    index.restore(await reader.read(length))
  }
}
