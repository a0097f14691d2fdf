import { execFile } from 'node:child_process'
import { existsSync } from 'node:fs'
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { userCachePath } from '../../node/system/user-cache.ts'
import { messageOf, NearsideError } from '../../shared/base/errors.ts'
import { downloadRelease } from './release.ts'

const PINNED_VERSION = 'v2.14.10'
const GO_MODULE = 'github.com/nats-io/nats-server/v2'
const RELEASES_URL = 'https://github.com/nats-io/nats-server/releases/download'
const PROGRAM = process.platform === 'win32' ? 'nats-server.exe' : 'nats-server'

const run = promisify(execFile)

/** Before 2.14, a stream's deduplication could not be turned off, and it spans tenants. */
async function isUsable(program: string): Promise<boolean> {
  const { stdout } = await run(program, ['--version']).catch(() => ({ stdout: '' }))
  const [, major, minor] = stdout.match(/v(\d+)\.(\d+)/)?.map(Number) ?? []
  return major > 2 || (major === 2 && minor >= 14)
}

async function buildWithGo(folder: string): Promise<string> {
  await run('go', ['version']).catch(() => Promise.reject(new Error('Go is not installed')))
  console.error(`Building nats-server ${PINNED_VERSION} with Go. This takes a few minutes, once.`)
  await run('go', ['install', `${GO_MODULE}@${PINNED_VERSION}`], { env: { ...process.env, GOBIN: folder } })
  return join(folder, PROGRAM)
}

function download(folder: string): Promise<string> {
  console.error(`Downloading nats-server ${PINNED_VERSION}.`)
  return downloadRelease(`${RELEASES_URL}/${PINNED_VERSION}`, PROGRAM, folder)
}

async function install(target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true })
  const draft = await mkdtemp(`${target}.partial-`)
  const faults: string[] = []
  try {
    for (const obtain of [buildWithGo, download]) {
      try {
        return await rename(await obtain(draft), target)
      } catch (error) {
        faults.push(messageOf(error).trim().split('\n').at(-1) ?? '')
      }
    }
  } finally {
    await rm(draft, { recursive: true, force: true })
  }
  throw new NearsideError(
    'unavailable',
    `No nats-server 2.14 or later is on PATH, and none could be built (${faults[0]}) or downloaded (${faults[1]}). ` +
      'Install one, with `brew install nats-server` or from https://nats.io/download, and start again.',
  )
}

/** The `nats-server` on PATH if it is new enough, else the pinned version, fetched once for each user. */
export async function ensureNatsServer(): Promise<string> {
  if (await isUsable(PROGRAM)) return PROGRAM
  const cached = userCachePath('nats-server', PINNED_VERSION, PROGRAM)
  if (!existsSync(cached)) await install(cached)
  return cached
}
