/**
 * Removes an edge's SQLite files that have been cut short. workerd cannot start an object whose file it cannot
 * open, so the object cannot erase itself. Without a file it starts empty, and loads from NATS.
 * The layouts are those of https://www.sqlite.org/fileformat.html.
 */
import {
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmSync,
  statSync,
} from 'node:fs'
import { join } from 'node:path'
import type { Logger } from '../../shared/telemetry/logger.ts'

const MAGIC = 'SQLite format 3\0'
const HEADER_BYTES = 100
const WAL_HEADER_BYTES = 32
const FRAME_HEADER_BYTES = 24
const CHECK_EVERY_MS_MIN = 1000

/** The pages that the write-ahead log holds, and the database's length at its last commit. */
function readWal(path: string): { pages: Set<number>; pageCount?: number } {
  const wal = existsSync(path) ? readFileSync(path) : Buffer.alloc(0)
  const pages = new Set<number>()
  if (wal.length < WAL_HEADER_BYTES) return { pages }
  const frameBytes = FRAME_HEADER_BYTES + wal.readUInt32BE(8)
  let pageCount: number | undefined
  for (let at = WAL_HEADER_BYTES; at + frameBytes <= wal.length; at += frameBytes) {
    // A frame with another salt is left over from before the last checkpoint.
    if (wal.readBigUInt64BE(at + 8) !== wal.readBigUInt64BE(16)) break
    pages.add(wal.readUInt32BE(at))
    pageCount = wal.readUInt32BE(at + 4) || pageCount
  }
  return { pages, pageCount }
}

function readHeader(path: string): Buffer {
  const header = Buffer.alloc(HEADER_BYTES)
  const file = openSync(path, 'r')
  try {
    return header.subarray(0, readSync(file, header))
  } finally {
    closeSync(file)
  }
}

/** The log is read first, because a checkpoint may move its pages to the file meanwhile. */
function isCut(path: string): boolean {
  const wal = readWal(`${path}-wal`)
  const header = readHeader(path)
  if (header.length === 0) return false
  if (header.length < HEADER_BYTES || header.toString('latin1', 0, MAGIC.length) !== MAGIC) return true
  const pagesInFile = Math.floor(statSync(path).size / header.readUInt16BE(16))
  for (let page = wal.pageCount ?? header.readUInt32BE(28); page > pagesInFile; page -= 1) {
    if (!wal.pages.has(page)) return true
  }
  return false
}

function removeCutFiles(storageDir: string, log: Logger): void {
  if (!existsSync(storageDir)) return
  for (const name of readdirSync(storageDir, { recursive: true, encoding: 'utf8' })) {
    const path = join(storageDir, name)
    try {
      if (!name.endsWith('.sqlite') || !isCut(path)) continue
      for (const suffix of ['-wal', '-shm', '']) rmSync(path + suffix, { force: true })
      log.warn({ path }, 'removed a damaged copy, which will be loaded again')
    } catch (error) {
      log.warn({ path, err: error }, 'a copy could not be checked')
    }
  }
}

/** Checks the files now. Give the result workerd's error output, and it checks again when that reports damage. */
export function guardStorage(storageDir: string, log: Logger): (output: Buffer | string) => void {
  removeCutFiles(storageDir, log)
  let checkedAtMs = 0
  return (output) => {
    if (!/SQLITE_(CORRUPT|NOTADB)/.test(String(output)) || Date.now() - checkedAtMs < CHECK_EVERY_MS_MIN)
      return
    removeCutFiles(storageDir, log)
    checkedAtMs = Date.now()
  }
}
