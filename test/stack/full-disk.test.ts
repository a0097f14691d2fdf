// The disk is a small tmpfs in a mount namespace of the test's own, so this runs only where Linux allows one.
import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { expect, it, onTestFinished } from 'vitest'
import { eventually, upsert } from '../e2e/support.ts'
import { CLI, call, runCli, temporaryFolder } from '../harness/stack.ts'

const DISK_BYTES = 128 * 1024 * 1024
const UNSHARE = ['--map-root-user', '--mount']
const canMount = spawnSync('unshare', [...UNSHARE, 'mount', '-t', 'tmpfs', 'none', '/mnt']).status === 0

it.skipIf(!canMount)(
  'dev runs on a small disk, says when it is full, and writes again once it is freed',
  async () => {
    const disk = temporaryFolder()
    const dev = [
      CLI,
      'dev',
      '--empty',
      '--json',
      '--port',
      '0',
      '--threads',
      '1',
      '--regions',
      'eu',
      '--data',
      join(disk, 'data'),
    ]
    const script = `mount -t tmpfs -o size=${DISK_BYTES} none "$0" && exec "$@"`
    const child = spawn('unshare', [...UNSHARE, 'sh', '-c', script, disk, process.execPath, ...dev], {
      stdio: ['ignore', 'pipe', 'ignore'],
    })
    const exited = once(child, 'close')
    onTestFinished(async () => {
      child.kill()
      await exited
      rmSync(disk, { recursive: true })
    })
    const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited])
    const { ingest, edges, token } = JSON.parse(line)
    const mounted = `/proc/${child.pid}/root${disk}`
    const write = (id: string) =>
      call(`${ingest}/v1/changes`, token, { changes: [upsert(id, `Note ${id}. ${'x '.repeat(4096)}`)] })
    const readiness = () => call(`${ingest}/readyz`, null)
    expect((await write('before')).status).toBe(200)

    expect(() => writeFileSync(join(mounted, 'filler'), Buffer.alloc(DISK_BYTES))).toThrow(/ENOSPC/)
    const during = write('during')
    await eventually(async () => expect((await readiness()).body.detail).toMatch(/no space left/))
    expect((await call(`${ingest}/metrics`, null)).body).toContain('nearside_ingest_ready 0')
    expect(await runCli(['export', '--url', ingest, '--data', join(mounted, 'data')])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Note before.'),
    })

    rmSync(join(mounted, 'filler'))
    await eventually(async () => expect((await readiness()).status).toBe(200))
    const acknowledged = (await during).status === 503 ? [] : ['during']
    const { writeToken } = (await write('after')).body
    const { body } = await call(`${edges.eu}/v1/search`, token, {
      query: 'note',
      mode: 'keyword',
      writeToken,
      budgetMs: 60_000,
    })
    expect(body.candidates.map(({ documentId }) => documentId)).toEqual(
      expect.arrayContaining(['before', 'after', ...acknowledged]),
    )
  },
)
