/**
 * Removes an edge's damaged SQLite files. workerd cannot start an object whose file it cannot open, so the
 * object cannot erase itself. Without a file it starts empty, and loads from NATS.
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
import { LRUCache } from 'lru-cache'
import type { Logger } from '../../shared/base/logger.ts'
import { OBJECT_CLASSES } from './edge-worker.ts'

// From https://www.sqlite.org/fileformat.html.
const MAGIC = 'SQLite format 3\0'
const HEADER_BYTES = 100
const WAL_HEADER_BYTES = 32
const FRAME_HEADER_BYTES = 24
const REPORTS_MAX = 256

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

/** Whether the database has a page that is in neither its file nor its write-ahead log. */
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

function removeDatabase(path: string, log: Logger): void {
  try {
    for (const suffix of ['-wal', '-shm', '']) rmSync(path + suffix, { force: true })
    log.warn({ path }, 'removed a damaged copy, which will be loaded again')
  } catch (error) {
    log.error({ path, err: error }, 'a damaged copy could not be removed')
  }
}

/** Call before workerd starts, which it refuses to do if its own list of alarms is among them. */
export function removeCutDatabases(storageDir: string, log: Logger): void {
  if (!existsSync(storageDir)) return
  for (const entry of readdirSync(storageDir, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name)
    if (entry.isFile() && path.endsWith('.sqlite') && isCut(path)) removeDatabase(path, log)
  }
}

/**
 * Returns a listener for each line of workerd's output. When an object cannot start, workerd logs why and the
 * Worker logs which it was, and both give the same reference.
 */
export function removeOnReportedDamage(storageDir: string, log: Logger): (line: string) => void {
  const reports = new LRUCache<string, { id?: string; isDamage?: boolean }>({ max: REPORTS_MAX })
  let isDamage = false
  return (line) => {
    if (line.startsWith('workerd/')) isDamage = /SQLITE_(CORRUPT|NOTADB)/.test(line)
    const [, runtimes] = line.match(/^(?:stack:|workerd\/).*wdErrId = (\w+)/) ?? []
    const [, id, workers] = line.match(/^\{.*"objectId":"([0-9a-f]{64})".*reference = (\w+)/) ?? []
    const reference = runtimes ?? workers
    if (reference === undefined) return
    const report = { ...reports.get(reference), ...(runtimes ? { isDamage } : { id }) }
    reports.set(reference, report)
    if (!report.isDamage || report.id === undefined) return
    for (const className of Object.values(OBJECT_CLASSES)) {
      const path = join(storageDir, `nearside-edge-${className}`, `${report.id}.sqlite`)
      if (existsSync(path)) removeDatabase(path, log)
    }
  }
}
