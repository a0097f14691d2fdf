import { sha256Hex } from '../base/bytes.ts'
import { NearsideError } from '../base/errors.ts'
import type { FilePart } from './manifest.ts'

/** Where a prepared model's files are: a folder, or a Worker's assets. */
export interface PartSource {
  /** For errors. */
  readonly location: string
  /** Fills `target` from the start of the file, and says whether the file had exactly that length. */
  readInto(name: string, target: Uint8Array<ArrayBuffer>): Promise<boolean>
}

export function totalBytes(parts: readonly FilePart[]): number {
  return parts.reduce((total, part) => total + part.bytes, 0)
}

/** Joins a file's parts in `target`, which may be WASM memory, and checks each where it lies. */
export async function readParts(
  source: PartSource,
  parts: readonly FilePart[],
  target: Uint8Array<ArrayBuffer> = new Uint8Array(totalBytes(parts)),
): Promise<Uint8Array<ArrayBuffer>> {
  const corrupt = (problem: string): NearsideError =>
    new NearsideError(
      'corrupt_data',
      `The model in ${source.location} is damaged: ${problem}. Delete it and prepare it again.`,
    )
  if (totalBytes(parts) !== target.length) throw corrupt('its files do not have the size of its architecture')
  let offset = 0
  for (const { name, bytes, sha256 } of parts) {
    const place = target.subarray(offset, offset + bytes)
    if (!(await source.readInto(name, place))) throw corrupt(`${name} is not ${bytes} bytes long`)
    if ((await sha256Hex(place)) !== sha256) throw corrupt(`${name} does not match its SHA-256`)
    offset += bytes
  }
  return target
}
