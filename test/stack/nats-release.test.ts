import { execFileSync } from 'node:child_process'
import { createHash } from 'node:crypto'
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, expect, it } from 'vitest'
import { serveHttp } from '../../node/server/http-server.ts'
import { downloadRelease, PLATFORM } from '../../ops/nats/release.ts'
import { temporaryFolder } from '../harness/stack.ts'

const STEM = `nats-server-v2.99.0-${PLATFORM}`
const folder = temporaryFolder()
afterAll(() => rmSync(folder, { recursive: true }))

mkdirSync(join(folder, 'source', STEM), { recursive: true })
writeFileSync(join(folder, 'source', STEM, 'nats-server'), 'the program')
const archive = execFileSync('tar', ['-czf', '-', STEM], { cwd: join(folder, 'source') })
const checksum = createHash('sha256').update(archive).digest('hex')

async function downloadWith(sums: string) {
  const server = await serveHttp(
    'a release',
    { host: '127.0.0.1', port: 0 },
    ({ url }) => new Response(url.endsWith('/SHA256SUMS') ? sums : archive),
  )
  return downloadRelease(server.url, 'nats-server', folder).finally(() => server.close(0))
}

it("unpacks this platform's build", async () => {
  const sums = `${'0'.repeat(64)}  nats-server-v2.99.0-plan9-mips.tar.gz\n${checksum}  ${STEM}.tar.gz\n`
  expect(readFileSync(await downloadWith(sums), 'utf8')).toBe('the program')
})

it('refuses an archive that does not match its checksum, and says when there is none', async () => {
  await expect(downloadWith(`${'0'.repeat(64)}  ${STEM}.tar.gz\n`)).rejects.toThrow(/checksum/)
  await expect(downloadWith('')).rejects.toThrow(PLATFORM)
})
