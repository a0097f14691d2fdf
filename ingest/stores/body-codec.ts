import { type EnvelopeFormat, seal, unseal } from '../../shared/replication/envelope.ts'
import type { Chunk } from '../../shared/wire/chunk.ts'

const FORMAT: EnvelopeFormat = { name: 'document body', magic: 'NSBD', version: 1 }

/** A document's text, with its chunks and full-precision vectors under one model. */
export interface Body {
  text: string
  chunks: Chunk[]
  vectors: Float32Array[]
}

export async function encodeBody({ text, chunks, vectors }: Body): Promise<Uint8Array> {
  const dimension = vectors[0]?.length ?? 0
  const values = new Float32Array(vectors.length * dimension)
  for (const [at, vector] of vectors.entries()) values.set(vector, at * dimension)
  return (await seal(FORMAT, { text, chunks }, new Uint8Array(values.buffer))).bytes
}

export async function decodeBody(bytes: Uint8Array): Promise<Body> {
  const { header, payload } = await unseal<Omit<Body, 'vectors'>>(FORMAT, bytes)
  // Copied, because the payload starts at any offset and floats must be aligned.
  const values = new Float32Array(new Uint8Array(payload).buffer)
  const dimension = values.length / header.chunks.length
  return {
    ...header,
    vectors: header.chunks.map((_, at) => values.subarray(at * dimension, (at + 1) * dimension)),
  }
}
