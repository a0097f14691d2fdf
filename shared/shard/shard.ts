import { assert } from '../base/errors.ts'
import type { ModelIdentity } from '../model/model.ts'
import type { Metadata } from '../wire/filter.ts'
import { ChunkTable } from './chunk-table.ts'
import { MetadataIndex } from './filter/metadata-index.ts'
import type { Parts } from './frames.ts'
import { NONE } from './graph-kernel.ts'
import { IdTable } from './id-table.ts'
import type { KeywordText } from './keyword/chunk-terms.ts'
import { KeywordIndex } from './keyword/keyword-index.ts'
import type { ShardKernel } from './memory-pool.ts'
import type { ShardHits, ShardQuery } from './query.ts'
import { readShard, type ShardContents, writeShard } from './shard-format.ts'
import { searchShard } from './shard-search.ts'
import type { Sq8Vector } from './sq8.ts'
import { VectorIndex } from './vector-index.ts'
import type { SearchEffort } from './vector-search.ts'

export interface ShardChunk extends KeywordText {
  vector: Sq8Vector
}

export interface ShardDocument {
  id: string
  metadata?: Metadata
  chunks: Iterable<ShardChunk>
}

/** A new version of a document, which no search sees until it is committed. */
export interface StagedDocument {
  /** Indexes the next chunk. This is the costly step, so yield between calls. */
  add(chunk: ShardChunk): void
  /** Cheap and atomic. Replaces whichever version the shard holds at this moment. */
  commit(metadata?: Metadata): void
  /** Discards the chunks. Does nothing after a commit, an abort or the shard's disposal. */
  abort(): void
}

/** The objects around the arrays of an empty shard, as measured in V8. */
const FIXED_BYTES = 4096

/** The vector, keyword and metadata indexes of a set of documents. Only loading is asynchronous. */
export class Shard {
  readonly model: ModelIdentity
  #contents: ShardContents | undefined
  #stagedCount = 0
  /** Counts changes, so that a serialization can tell if one happened under it. */
  #revision = 0

  private constructor(model: ModelIdentity, contents: ShardContents) {
    this.model = model
    this.#contents = contents
  }

  static create(kernel: ShardKernel, model: ModelIdentity): Shard {
    return new Shard(model, {
      ids: new IdTable(),
      chunks: new ChunkTable(),
      metadata: new MetadataIndex(),
      keywords: new KeywordIndex(),
      vectors: new VectorIndex(kernel, model.dimension),
    })
  }

  /**
   * Streams what `serialize` wrote into place, without rebuilding anything. The parts may be cut anywhere.
   * Throws `corrupt_data`, `unsupported_format` or `model_mismatch`.
   */
  static async load(kernel: ShardKernel, parts: Parts, model: ModelIdentity): Promise<Shard> {
    return new Shard(model, await readShard(kernel, parts, model))
  }

  get documentCount(): number {
    return this.#contents?.ids.count ?? 0
  }

  get chunkCount(): number {
    return this.#contents?.chunks.count ?? 0
  }

  /** WASM memory and JavaScript heap, spare capacity included. */
  get bytes(): number {
    if (!this.#contents) return 0
    const { ids, chunks, metadata, keywords, vectors } = this.#contents
    return FIXED_BYTES + ids.bytes + chunks.bytes + metadata.bytes + keywords.bytes + vectors.bytes
  }

  has(id: string): boolean {
    return this.#open().ids.slotOf(id) !== NONE
  }

  /** Any number of documents, even of one id, can be staged at once. The last commit wins. */
  stage(id: string): StagedDocument {
    this.#open()
    let slots: number[] | undefined = []
    const spelt = new Set<string>()
    this.#stagedCount += 1
    const staged = (): number[] => {
      assert(slots, 'a staged document is not used after its commit or abort')
      return slots
    }
    const close = (): void => {
      slots = undefined
      this.#stagedCount -= 1
    }
    return {
      add: (chunk) => {
        staged().push(this.#addUnseen(chunk, spelt))
      },
      commit: (metadata = {}) => {
        this.#commit(id, staged(), metadata)
        close()
      },
      abort: () => {
        if (!slots) return
        if (this.#contents) this.#removeChunks(slots)
        close()
      },
    }
  }

  /** Stages and commits in one step. If a chunk is refused, the earlier version stays. */
  upsert({ id, metadata, chunks }: ShardDocument): void {
    const staged = this.stage(id)
    try {
      for (const chunk of chunks) staged.add(chunk)
      staged.commit(metadata)
    } finally {
      staged.abort()
    }
  }

  /** Returns whether the document was there. Staged versions of it are left alone. */
  delete(id: string): boolean {
    const { ids, chunks, metadata } = this.#open()
    const document = ids.slotOf(id)
    if (document === NONE) return false
    this.#removeChunks(chunks.detach(document))
    metadata.remove(document)
    ids.remove(document)
    return true
  }

  /**
   * Does a few milliseconds of repairing the graph, freeing memory and merging postings, and says whether
   * more may remain. Writes do their own share, so memory stays bounded even if this is never called.
   * Between writes, pass `thorough: false`: a few deleted vectors then wait to share one pass over the graph.
   */
  maintain({ thorough = true }: { thorough?: boolean } = {}): boolean {
    const { vectors, keywords, metadata } = this.#open()
    const worked = vectors.maintain(thorough) || keywords.maintain(thorough) || metadata.maintain()
    if (worked) this.#revision += 1
    return worked
  }

  search(query: ShardQuery, effort: SearchEffort = {}): ShardHits {
    return searchShard(this.#open(), query, effort)
  }

  /** The documents whose keywords an earlier release made. They are found, but by fewer rules, until `reindex`. */
  outdatedDocuments(): string[] {
    const { ids, chunks, keywords } = this.#open()
    return [...new Set(keywords.outdated().map((slot) => chunks.documentOf(slot)))].map((document) =>
      ids.idOf(document),
    )
  }

  /** Makes the keywords of a document's chunks anew, from `firstChunk` on. Their vectors stay. */
  reindex(id: string, firstChunk: number, texts: readonly KeywordText[]): void {
    const { ids, chunks, keywords } = this.#open()
    const document = ids.slotOf(id)
    const slots =
      document === NONE ? [] : chunks.slotsOf(document).slice(firstChunk, firstChunk + texts.length)
    const spelt = new Set<string>()
    for (const [at, slot] of slots.entries()) keywords.add(slot, texts[at], { spelt })
    this.#revision += 1
  }

  /**
   * The shard as parts of at most 256 KiB, each the caller's to keep. Searches may run between parts.
   * Writes and `maintain` may not, and no document may be staged.
   */
  *serialize(): Generator<Uint8Array> {
    assert(this.#stagedCount === 0, 'no document is staged while a shard is serialized')
    const revision = this.#revision
    for (const part of writeShard(this.#open(), this.model)) {
      yield part
      assert(this.#revision === revision, 'a shard does not change while it is serialized')
    }
  }

  /** Returns the WASM memory to the kernel's pool. The shard cannot be used afterwards. */
  dispose(): void {
    this.#contents?.vectors.dispose()
    this.#contents = undefined
    this.#revision += 1
  }

  #open(): ShardContents {
    assert(this.#contents, 'a shard is not used after its disposal')
    return this.#contents
  }

  #addUnseen({ vector, ...text }: ShardChunk, spelt: Set<string>): number {
    const { chunks, keywords, vectors } = this.#open()
    this.#revision += 1
    const slot = chunks.allocate()
    try {
      keywords.add(slot, text, { visible: false, spelt })
      vectors.add(slot, vector)
    } catch (error) {
      keywords.remove(slot)
      chunks.free(slot)
      throw error
    }
    return slot
  }

  #commit(id: string, slots: readonly number[], fields: Metadata): void {
    const { ids, chunks, metadata, keywords, vectors } = this.#open()
    this.#revision += 1
    let document = ids.slotOf(id)
    if (document === NONE) document = ids.add(id)
    else this.#removeChunks(chunks.detach(document))
    metadata.set(document, fields)
    chunks.attach(document, slots)
    for (const slot of slots) {
      vectors.reveal(slot)
      keywords.show(slot)
    }
  }

  #removeChunks(slots: readonly number[]): void {
    const { chunks, keywords, vectors } = this.#open()
    this.#revision += 1
    for (const slot of slots) {
      vectors.remove(slot)
      keywords.remove(slot)
      chunks.free(slot)
    }
  }
}
