import { sha256Hex } from '../base/bytes.ts'
import { hasCode, NearsideError } from '../base/errors.ts'
import { regionStreams, type ShardAddress, shardSubject, snapshotPartsSubject } from '../wire/subjects.ts'
import { type EnvelopeFormat, seal, unseal } from './envelope.ts'
import type { JetStreamHandle } from './jetstream-handle.ts'
import type { LogCursor, UpsertRecord } from './log-entry.ts'
import { readSubject } from './subject-reader.ts'

const MANIFEST: EnvelopeFormat = { name: 'snapshot manifest', magic: 'NSMF', version: 1 }
const PART: EnvelopeFormat = { name: 'snapshot', magic: 'NSSP', version: 1 }

// Parts are about 256 KiB, so a reader holds 2 MiB.
const PARTS_HELD_MAX = 8

/** Published after its parts, so a snapshot that has one is whole. */
export interface SnapshotManifest {
  id: string
  cursor: LogCursor
  chunkCount: number
  parts: number
  /** Folds in each part's checksum, in order. */
  digest: string
}

/** A snapshot is the shard engine's bytes, then the text of its documents. */
export type SnapshotPart = { kind: 'index'; bytes: Uint8Array } | { kind: 'text'; pieces: UpsertRecord[] }

type PartHeader = { kind: 'index' } | { kind: 'text'; pieces: UpsertRecord[] }

export interface ListedSnapshot {
  sequence: number
  writtenAtMs: number
  /** Null when it is corrupt. */
  manifest: SnapshotManifest | null
}

export async function publishSnapshot(
  jetstream: JetStreamHandle,
  address: ShardAddress,
  about: Omit<SnapshotManifest, 'parts' | 'digest'>,
  parts: AsyncIterable<SnapshotPart>,
): Promise<void> {
  const manifest: SnapshotManifest = { ...about, parts: 0, digest: '' }
  for await (const part of parts) {
    const sealed = await (part.kind === 'index'
      ? seal(PART, { kind: 'index' }, part.bytes)
      : seal(PART, part))
    await jetstream.client.publish(snapshotPartsSubject(address, about.id), sealed.bytes)
    manifest.digest = await sha256Hex(manifest.digest + sealed.checksum)
    manifest.parts += 1
  }
  await jetstream.client.publish(shardSubject('manifest', address), (await seal(MANIFEST, manifest)).bytes)
}

/** Newest first. */
export async function listSnapshots(
  jetstream: JetStreamHandle,
  address: ShardAddress,
): Promise<ListedSnapshot[]> {
  const messages = await jetstream.all(
    regionStreams(address.region).snapshots,
    shardSubject('manifest', address),
  )
  return Promise.all(
    messages.reverse().map(async (message) => ({
      sequence: message.seq,
      writtenAtMs: message.time.getTime(),
      manifest: await unseal<SnapshotManifest>(MANIFEST, message.data).then(
        ({ header }) => header,
        (error) => (hasCode(error, 'corrupt_data') ? null : Promise.reject(error)),
      ),
    })),
  )
}

/** Throws `corrupt_data`, at the latest after the last part: trust nothing until it has ended. */
export async function* readSnapshot(
  jetstream: JetStreamHandle,
  address: ShardAddress,
  manifest: SnapshotManifest,
): AsyncGenerator<SnapshotPart> {
  const stream = regionStreams(address.region).snapshots
  const subject = snapshotPartsSubject(address, manifest.id)
  let digest = ''
  for await (const message of readSubject(jetstream, {
    stream,
    subject,
    afterSequence: 0,
    batchMax: PARTS_HELD_MAX,
  })) {
    const { header, payload, checksum } = await unseal<PartHeader>(PART, message.data)
    digest = await sha256Hex(digest + checksum)
    yield header.kind === 'index' ? { kind: 'index', bytes: payload } : header
  }
  if (digest !== manifest.digest) {
    throw new NearsideError(
      'corrupt_data',
      `Snapshot ${manifest.id} lacks some of its ${manifest.parts} parts.`,
    )
  }
}
