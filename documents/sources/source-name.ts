import { createHash } from 'node:crypto'

const PART_CHARS_MAX = 480

function bounded(part: string): string {
  if (part.length <= PART_CHARS_MAX) return part
  const digest = createHash('sha256').update(part).digest('hex')
  return part.slice(0, PART_CHARS_MAX - digest.length).toWellFormed() + digest
}

/**
 * A document's `source` is `files:ROOT#PATH`: the folder that was ingested, or the name given to it, and the file
 * within. It is stored, so its form must not change. An empty `path` gives the prefix of all the root's files.
 */
export function sourceName(root: string, path: string): string {
  return `files:${bounded(root.replace(/[%#]/g, encodeURIComponent))}#${bounded(path)}`
}

/** The prefix that a source shares with the other files of its root. */
export function rootOf(source: string): string {
  return source.slice(0, source.indexOf('#') + 1)
}

/** One spelling for a file or folder, from whichever root it was reached. */
export function fullPathOf(source: string): string {
  const root = rootOf(source)
  const folder = root
    .slice(0, -1)
    .replace(/%2[35]/g, decodeURIComponent)
    .replaceAll('\\', '/')
  return `${folder.replace(/\/$/, '')}/${source.slice(root.length)}`.replace(/\/$/, '').normalize('NFC')
}

/** A file's source, or the prefix of the sources in a folder. */
export interface SourceScope {
  source: string
  isFolder: boolean
}

export function inScope(source: string | undefined, scope: SourceScope): boolean {
  return scope.isFolder ? source?.startsWith(scope.source) === true : source === scope.source
}
