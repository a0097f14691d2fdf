/**
 * ONNX Runtime for Node, fetched once for each user. It is no dependency, because its install script downloads
 * CUDA, and a package that depends on it cannot turn that off.
 */
import { exec, execFile } from 'node:child_process'
import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { copyFile, mkdir, readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { NearsideError } from '../../../shared/base/errors.ts'
import { ensureFolder } from '../../system/ensure-folder.ts'
import { userCachePath } from '../../system/user-cache.ts'

const VERSION = '1.31.1'
/** With the SHA-512 of each archive. */
const PACKAGES = {
  'onnxruntime-node':
    'ijnSghbDHVWaQ2nDPmVccPlCHI8kH1Mx1aJ4a/qzRP16bBcVs4E3EqZQKZCkhWnbqN1tuQWxagimFtDpbPYYQw==',
  'onnxruntime-common':
    'F+nnYNiQtmNJ95V6R/isBJqiVpdANCrsMEg1OaF+Bkbl3GAtzWLR7Ng17Ld0QtYtYJyotOHPJzOQn1Y6PLZjpg==',
}
const PLATFORMS = ['linux/x64', 'linux/arm64', 'darwin/arm64', 'win32/x64', 'win32/arm64']
const PLATFORM = `${process.platform}/${process.arch}`
const NPM_WAIT_MS = 10 * 60_000

/** Where `nearside models pull` puts the archives, beside the models. */
export const ARCHIVES_FOLDER = `onnxruntime-${VERSION}`

const archiveOf = (name: string): string => `${name}-${VERSION}.tgz`

/** Through a shell, since on Windows npm is a batch file. Only our own words are in the command. */
function npm(command: string, cwd: string, env?: NodeJS.ProcessEnv): Promise<unknown> {
  return promisify(exec)(`npm ${command}`, { cwd, timeout: NPM_WAIT_MS, env: { ...process.env, ...env } })
}

async function checkArchives(folder: string): Promise<void> {
  for (const [name, pinned] of Object.entries(PACKAGES)) {
    const path = join(folder, archiveOf(name))
    if (
      createHash('sha512')
        .update(await readFile(path))
        .digest('base64') === pinned
    )
      continue
    throw new NearsideError('corrupt_data', `${path} does not match its pinned SHA-512.`)
  }
}

/** npm does the download, so the user's registry, proxy and credentials apply. It runs no script. */
export function fetchArchives(folder: string): Promise<void> {
  return ensureFolder(folder, async (draft) => {
    console.error(`Fetching ONNX Runtime ${VERSION}, once (115 MB).`)
    const names = Object.keys(PACKAGES).map((name) => `${name}@${VERSION}`)
    await npm(`pack --silent --ignore-scripts --fetch-retries=0 ${names.join(' ')}`, draft)
    await checkArchives(draft)
  })
}

async function unpack(archives: string, folder: string): Promise<void> {
  await checkArchives(archives)
  for (const name of Object.keys(PACKAGES)) {
    const cwd = join(folder, 'node_modules', name)
    await mkdir(cwd, { recursive: true })
    // By a relative name, since some builds of tar take `C:` for a host.
    await copyFile(join(archives, archiveOf(name)), join(cwd, 'archive.tgz'))
    const others = PLATFORMS.filter((one) => one !== PLATFORM).map(
      (one) => `--exclude=package/bin/napi-v6/${one}`,
    )
    await promisify(execFile)('tar', [...others, '--strip-components=1', '-xzf', 'archive.tgz'], { cwd })
    await rm(join(cwd, 'archive.tgz'))
  }
}

/** Returns the package's folder. `pulled` holds the archives, on a machine with no internet. */
export async function ensureOnnxRuntime(withCuda: boolean, pulled?: string): Promise<string> {
  if (!PLATFORMS.includes(PLATFORM)) throw new NearsideError('unavailable', `it has no build for ${PLATFORM}`)
  const folder = userCachePath(
    'onnxruntime',
    `${VERSION}-${PLATFORM.replace('/', '-')}${withCuda ? '-cuda' : ''}`,
  )
  const packageIn = (root: string): string => join(root, 'node_modules', 'onnxruntime-node')
  await ensureFolder(folder, async (draft) => {
    const fetched = join(draft, ARCHIVES_FOLDER)
    const archives = pulled !== undefined && existsSync(pulled) ? pulled : fetched
    if (archives === fetched) await fetchArchives(fetched)
    await unpack(archives, draft)
    await rm(fetched, { recursive: true, force: true })
    if (!withCuda) return
    console.error("Fetching ONNX Runtime's CUDA provider.")
    await npm('install --omit=dev --ignore-scripts', packageIn(draft))
    await npm('run postinstall', packageIn(draft), { ONNXRUNTIME_NODE_INSTALL: 'cuda12' })
  })
  return packageIn(folder)
}
