/**
 * Downloads from Hugging Face, or from the mirror that `HF_ENDPOINT` names. @huggingface/hub 2.17 fails on a
 * caching mirror ("Expected ETag", and an error for each absent file), and neither retries nor checks a hash.
 */
import { createHash } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { mkdir, rename, rm } from 'node:fs/promises'
import { dirname } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { randomHex } from '../../shared/base/bytes.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { fetchThroughProxy } from '../system/download.ts'
import { startProgress } from '../system/progress.ts'
import type { HubRepository } from './presets.ts'

const ATTEMPTS = 3
const RETRY_DELAY_MS = 500
const REDIRECTS_MAX = 5
const SILENCE_MS_MAX = 60_000
const PROGRESS_BYTES_MIN = 4e6
const SHA256 = /^[0-9a-f]{64}$/

/** What the hub says of a file, before any redirect to its CDN. */
export interface HubFile {
  commit: string | undefined
  /** Known for large files only. */
  sha256: string | undefined
}

function endpoint(): string {
  return (process.env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '')
}

function fileUrl({ name, revision = 'main' }: HubRepository, path: string): URL {
  return new URL(`${endpoint()}/${name}/resolve/${encodeURIComponent(revision)}/${path}`)
}

/** Retries what may pass. Any other failure becomes an error that says how to do without the hub. */
async function withRetries<Result>(
  repository: HubRepository,
  attempt: () => Promise<Result>,
): Promise<Result> {
  for (let count = 1; ; count++) {
    try {
      return await attempt()
    } catch (error) {
      if (error instanceof NearsideError || (error instanceof Error && 'path' in error)) throw error
      if (count < ATTEMPTS) {
        await sleep(RETRY_DELAY_MS * count)
        continue
      }
      const reason = messageOf((error as Error).cause ?? error)
      throw new NearsideError(
        'model_missing',
        `Cannot download ${repository.name} from ${new URL(endpoint()).origin}: ${reason}. Check the network and HTTPS_PROXY, set HF_ENDPOINT to a mirror, or name a folder made by \`nearside models pull\`.`,
        { cause: error },
      )
    }
  }
}

/** `fetch` drops the token when a redirect leaves the hub's origin. */
async function request(repository: HubRepository, url: URL, init: RequestInit): Promise<Response> {
  const { HF_TOKEN } = process.env
  const headers = { 'accept-encoding': 'identity', ...(HF_TOKEN && { authorization: `Bearer ${HF_TOKEN}` }) }
  const response = await fetchThroughProxy(url, { ...init, headers })
  const { status } = response
  if (status < 400 || (status === 404 && init.method === 'HEAD')) return response
  await response.body?.cancel()
  if (status === 429 || status >= 500) throw new Error(`it answered ${status}`)
  throw new NearsideError(
    'model_missing',
    `${url.origin} answered ${status} for the model ${repository.name}. Check the name; a private or gated model also needs HF_TOKEN.`,
  )
}

/** Nothing, if the repository has no such file. */
export function findHubFile(repository: HubRepository, path: string): Promise<HubFile | undefined> {
  return withRetries(repository, async () => {
    let url = fileUrl(repository, path)
    for (let hop = 0; hop < REDIRECTS_MAX; hop++) {
      const signal = AbortSignal.timeout(SILENCE_MS_MAX)
      const { status, headers } = await request(repository, url, {
        method: 'HEAD',
        redirect: 'manual',
        signal,
      })
      if (status === 404) return undefined
      const next = new URL(headers.get('location') ?? '', url)
      if (status >= 300 && next.origin === url.origin) {
        url = next
        continue
      }
      const tag = (headers.get('x-linked-etag') ?? headers.get('etag') ?? '').replaceAll('"', '')
      return { commit: headers.get('x-repo-commit') ?? undefined, sha256: SHA256.test(tag) ? tag : undefined }
    }
    throw new Error('too many redirects')
  })
}

async function saveBody(
  response: Response,
  label: string,
  target: string,
  onData: () => void,
): Promise<string> {
  const total = Number(response.headers.get('content-length'))
  const progress =
    total >= PROGRESS_BYTES_MIN ? startProgress(label, Math.ceil(total / 1e6), 'MB') : undefined
  const hash = createHash('sha256')
  let received = 0
  async function* observed(): AsyncGenerator<Uint8Array> {
    for await (const chunk of response.body ?? []) {
      onData()
      hash.update(chunk)
      received += chunk.length
      progress?.update(Math.ceil(received / 1e6))
      yield chunk
    }
  }
  try {
    await pipeline(observed, createWriteStream(target, { flush: true }))
  } finally {
    progress?.stop()
  }
  return hash.digest('hex')
}

/** `target` appears whole and verified, or not at all. */
export async function downloadHubFile(
  repository: HubRepository,
  path: string,
  sha256: string | undefined,
  target: string,
): Promise<void> {
  await mkdir(dirname(target), { recursive: true })
  const partial = `${target}.${randomHex(6)}.partial`
  await withRetries(repository, async () => {
    const stalled = new AbortController()
    const timer = setTimeout(() => stalled.abort(new Error('the download stalled')), SILENCE_MS_MAX)
    try {
      const response = await request(repository, fileUrl(repository, path), { signal: stalled.signal })
      const actual = await saveBody(response, `Fetching ${repository.name}`, partial, () => timer.refresh())
      if (sha256 && actual !== sha256)
        throw wrongHash(`${path} of ${repository.name}, as downloaded,`, actual, sha256)
      await rename(partial, target)
    } finally {
      clearTimeout(timer)
      await rm(partial, { force: true })
    }
  })
}

export function wrongHash(subject: string, actual: string, expected: string): NearsideError {
  return new NearsideError(
    'corrupt_data',
    `${subject} has the SHA-256 ${actual}, but ${expected} is pinned. The file is damaged, or is another version.`,
  )
}
