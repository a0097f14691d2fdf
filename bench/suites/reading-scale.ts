// Reads a PDF, a workbook and a site at two sizes, each in a new process, and then what is past a limit.
import { execFile } from 'node:child_process'
import { once } from 'node:events'
import { rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { packagePath } from '../../node/system/package-path.ts'
import { linesFrom, pdfOf, xlsxOf, zipOf } from '../../test/harness/binary-files.ts'
import { runCli, temporaryFolder } from '../../test/harness/stack.ts'
import type { BenchOptions } from '../main.ts'

const ROUNDS = 3
const built = (path: string): string => JSON.stringify(pathToFileURL(packagePath('dist', path)).href)

/** In one process, so that its peak is the reader's. */
const READER = `
  const { extract } = await import(${built('documents/formats/extract.js')})
  const { FileBytes } = await import(${built('documents/formats/file-bytes.js')})
  const { listWithSites } = await import(${built('ops/crawl/list-site.js')})
  let count = 0
  for (const { path, fetched, format } of (await listWithSites([process.argv[1]], {})).files)
    for await (const _ of extract(new FileBytes(fetched?.copy ?? path), format, {})) count++
  console.log(JSON.stringify([count, performance.now() / 1000, process.resourceUsage().maxRSS / 1024]))`

const sentence = (at: number): string =>
  `Part ${at} is cleaned with acid, rinsed twice and then dried on shelf ${at % 97}.`

const pdfWith = (pages: number): Uint8Array =>
  pdfOf(
    Array.from({ length: pages }, (_, page) =>
      linesFrom(
        740,
        Array.from({ length: 50 }, (_, line) => sentence(50 * page + line)),
      ),
    ),
  )

function workbookWith(rows: number): Uint8Array {
  const row = (at: number) => [at + 1, `Part ${at}`, sentence(at), at / 8, at % 50, `Shelf ${at % 97}`]
  return xlsxOf({
    Stock: {
      rows: [
        ['id', 'name', 'text', 'price', 'count', 'shelf'],
        ...Array.from({ length: rows }, (_, at) => row(at)),
      ],
    },
  })
}

export async function run({ quick }: BenchOptions): Promise<void> {
  const folder = temporaryFolder()
  const fileOf = (name: string, bytes: Uint8Array): string => {
    writeFileSync(join(folder, name), bytes)
    return join(folder, name)
  }
  // /SIZE/N links to twenty more pages of a site of that size.
  const server = createServer(({ url = '' }, response) => {
    const [size, page] = url.slice(1).split('/').map(Number)
    const links = Array.from({ length: 20 }, (_, at) => 20 * page + at + 1).filter((each) => each < size)
    const text = Array.from({ length: 60 }, (_, at) => `<p>${sentence(60 * page + at)}`).join('')
    response.writeHead(page >= 0 ? 200 : 404, { 'content-type': 'text/html' })
    response.end(
      `<nav>${links.map((each) => `<a href="${each}">More</a>`).join('')}</nav><main>${text}</main>`,
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
  const inputs = [
    ['PDF, pages', 500, (size: number) => fileOf(`${size}.pdf`, pdfWith(size))],
    ['Workbook, rows', 100_000, (size: number) => fileOf(`${size}.xlsx`, workbookWith(size))],
    ['Crawl, pages', 5000, (size: number) => `${origin}/${size}/`],
  ] as const

  async function measure(path: string, round: number): Promise<number[]> {
    const env = { ...process.env, NEARSIDE_CACHE: join(folder, `cache-${round}`) }
    return JSON.parse(
      (await promisify(execFile)(process.execPath, ['--input-type=module', '-e', READER, path], { env }))
        .stdout,
    )
  }
  console.log('| Input | Size | Documents | Seconds | Peak MiB |\n|---|--:|--:|--:|--:|')
  for (const [name, size, make] of inputs) {
    const sizes = quick ? [size / 100, size / 10] : [size / 10, size]
    const paths = sizes.map(make)
    const runs: number[][][] = [[], []]
    for (let round = 0; round < ROUNDS; round++)
      for (const at of [0, 1]) runs[at].push(await measure(paths[at], round))
    for (const [at, own] of runs.entries()) {
      const [count, seconds, mib] = own.sort((a, b) => a[1] - b[1])[ROUNDS >> 1]
      console.log(`| ${name} | ${sizes[at]} | ${count} | ${seconds.toFixed(1)} | ${mib.toFixed(0)} |`)
    }
  }

  const swollen = zipOf({ 'xl/sheet.xml': ' '.repeat(300 * 2 ** 20) })
  console.log('\n| Past a limit | Seconds |\n|---|--:|')
  for (const args of [
    [fileOf('long.pdf', pdfOf(Array(5001).fill([])))],
    [fileOf('swollen.xlsx', swollen)],
    [`${origin}/1000000/`, '--pages-max', '50'],
  ]) {
    const startedAtMs = performance.now()
    const { stderr } = await runCli(['ingest', '--dry-run', ...args], {
      env: { ...process.env, NEARSIDE_CACHE: folder },
    })
    console.log(
      `| ${stderr.trim().split(': ').at(-1)} | ${((performance.now() - startedAtMs) / 1000).toFixed(1)} |`,
    )
  }
  server.close()
  rmSync(folder, { recursive: true })
}
