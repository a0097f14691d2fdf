import { createHash } from 'node:crypto'
import { closeSync, fstatSync, mkdirSync, openSync, readSync, writeSync } from 'node:fs'
import { join } from 'node:path'
import { crc32 } from 'node:zlib'
import type { Embedding, TextKind } from '../../shared/model/model.ts'
import type { PreparedModel } from './prepared-model.ts'

// A record: the marker, a CRC-32 of the rest, the key, the token count, whether the text was cut, the vector.
const MARKER = Buffer.from('NSV1')
const CHECKSUM_AT = 4
const KEY_AT = 8
const TOKENS_AT = 24
const TRUNCATED_AT = 26
const VECTOR_AT = 28

/** Past this a file takes no more: about 2.7 million vectors of 384 dimensions. */
const FILE_BYTES_MAX = 4 * 2 ** 30
const RECORDS_PER_READ = 2048

/**
 * Embeddings on disk by the hash of their text, one file for each model and runtime. Any number of processes
 * may append to it; readers skip a torn record by looking for the next marker.
 */
export class VectorCache {
  readonly #file: number
  readonly #recordBytes: number
  readonly #tokensMax: number
  readonly #offsets = new Map<string, number>()
  #scannedBytes = 0
  #closed = false

  constructor(folder: string, { identity, runtime, manifest }: PreparedModel) {
    mkdirSync(folder, { recursive: true })
    this.#file = openSync(join(folder, `${identity.fingerprint}-${runtime}.vectors`), 'a+')
    this.#recordBytes = VECTOR_AT + identity.dimension * 4
    this.#tokensMax = manifest.tokensMax
  }

  get(text: string, kind: TextKind): Embedding | undefined {
    if (this.#closed) return undefined
    const key = this.#keyOf(text, kind)
    if (!this.#offsets.has(key)) this.#scanNewRecords()
    const offset = this.#offsets.get(key)
    if (offset === undefined) return undefined
    const record = Buffer.alloc(this.#recordBytes)
    readSync(this.#file, record, 0, record.length, offset)
    if (!isIntact(record)) return undefined
    return {
      vector: new Float32Array(record.buffer.slice(VECTOR_AT)),
      tokens: record.readUInt16LE(TOKENS_AT),
      truncated: record[TRUNCATED_AT] === 1,
    }
  }

  put(text: string, kind: TextKind, { vector, tokens, truncated }: Embedding): void {
    if (this.#closed || this.#scannedBytes >= FILE_BYTES_MAX) return
    const record = Buffer.alloc(this.#recordBytes)
    MARKER.copy(record)
    record.write(this.#keyOf(text, kind), KEY_AT, 'latin1')
    record.writeUInt16LE(tokens, TOKENS_AT)
    record[TRUNCATED_AT] = truncated ? 1 : 0
    new Float32Array(record.buffer, VECTOR_AT).set(vector)
    record.writeUInt32LE(crc32(record.subarray(KEY_AT)), CHECKSUM_AT)
    // One write in append mode, so that records from several processes never interleave.
    writeSync(this.#file, record)
  }

  close(): void {
    if (!this.#closed) closeSync(this.#file)
    this.#closed = true
  }

  #keyOf(text: string, kind: TextKind): string {
    const hash = createHash('sha256').update(`${kind} ${this.#tokensMax} `).update(text).digest()
    return hash.toString('latin1', 0, TOKENS_AT - KEY_AT)
  }

  #scanNewRecords(): void {
    const { size } = fstatSync(this.#file)
    while (size - this.#scannedBytes >= this.#recordBytes) {
      const block = Buffer.alloc(Math.min(size - this.#scannedBytes, RECORDS_PER_READ * this.#recordBytes))
      readSync(this.#file, block, 0, block.length, this.#scannedBytes)
      let at = 0
      while (at + this.#recordBytes <= block.length) {
        if (isIntact(block.subarray(at, at + this.#recordBytes))) {
          this.#offsets.set(block.toString('latin1', at + KEY_AT, at + TOKENS_AT), this.#scannedBytes + at)
          at += this.#recordBytes
        } else {
          const next = block.indexOf(MARKER, at + 1)
          at = next < 0 ? block.length - MARKER.length + 1 : next
        }
      }
      this.#scannedBytes += at
    }
  }
}

function isIntact(record: Buffer): boolean {
  const marked = MARKER.equals(record.subarray(0, MARKER.length))
  return marked && record.readUInt32LE(CHECKSUM_AT) === crc32(record.subarray(KEY_AT))
}
