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

/** A file's source, or the prefix of the sources in a folder. */
export interface SourceScope {
  source: string
  isFolder: boolean
}

export function inScope(source: string | undefined, scope: SourceScope): boolean {
  return scope.isFolder ? source?.startsWith(scope.source) === true : source === scope.source
}
