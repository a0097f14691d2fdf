import { execFile } from 'node:child_process'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { fetchThroughProxy } from '../../node/system/download.ts'
import { sha256Hex } from '../../shared/base/bytes.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'

const DOWNLOAD_TIMEOUT_MS = 10 * 60_000
const GO_NAMES: Record<string, string> = { win32: 'windows', x64: 'amd64', ia32: '386', arm: 'arm7' }

/** As the release's files spell it, such as `linux-amd64`. */
export const PLATFORM = [process.platform, process.arch].map((name) => GO_NAMES[name] ?? name).join('-')

async function fetchBytes(url: string): Promise<Buffer> {
  const response = await fetchThroughProxy(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) }).catch(
    (error) => {
      throw new NearsideError('unavailable', `${url}: ${messageOf(error.cause ?? error)}`)
    },
  )
  if (!response.ok) throw new NearsideError('unavailable', `${url} answered ${response.status}`)
  return Buffer.from(await response.arrayBuffer())
}

/** Fetches this platform's archive from a release, checks it against the release's sums, and unpacks `program`. */
export async function downloadRelease(releaseUrl: string, program: string, folder: string): Promise<string> {
  const sums = (await fetchBytes(`${releaseUrl}/SHA256SUMS`)).toString()
  const line = new RegExp(`^([0-9a-f]{64}) +((nats-server-v[\\d.]+-${PLATFORM})\\.(?:tar\\.gz|zip))$`, 'm')
  const [, expected, archive, stem] = sums.match(line) ?? []
  if (archive === undefined) throw new NearsideError('not_found', `the release has no build for ${PLATFORM}`)
  const bytes = await fetchBytes(`${releaseUrl}/${archive}`)
  if ((await sha256Hex(bytes)) !== expected) {
    throw new NearsideError('corrupt_data', `${archive} does not match its published checksum`)
  }
  await writeFile(join(folder, archive), bytes)
  await promisify(execFile)('tar', ['-xf', archive, `${stem}/${program}`], { cwd: folder })
  return join(folder, stem, program)
}
