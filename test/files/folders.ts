import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join, relative } from 'node:path'
import { onTestFinished } from 'vitest'
import { chunkDocument } from '../../documents/chunking/chunker.ts'
import { readSources } from '../../documents/sources/read-sources.ts'

export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
}

/** A folder that lasts as long as the test. */
export function folderOf(files) {
  const folder = mkdtempSync(join(tmpdir(), 'nearside-files-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  writeFiles(folder, files)
  return folder
}

/** Documents come without their `source`, `path` and `folder`, and the rest as lines such as "a.csv, line 3: its "id" is empty". */
export async function readFolder(folder, options = {}, paths = ['.']) {
  const result = { documents: [], ids: [], refused: [], skipped: [], warnings: [] }
  const roots = paths.map((path) => join(folder, path))
  for await (const event of readSources(roots, options)) {
    const where = relative(folder, event.path) + (event.place ? `, ${event.place}` : '')
    if (event.kind === 'document') {
      const { op: _op, source: _source, metadata: all, ...document } = event.upsert
      const { path: _path, folder: _folder, ...metadata } = all
      result.documents.push(Object.keys(metadata).length > 0 ? { ...document, metadata } : document)
      result.ids.push(document.id)
      for (const warning of event.warnings ?? []) result.warnings.push(`${where}: ${warning}`)
    } else {
      result[event.kind].push(`${where}: ${event.reason}`)
    }
  }
  return result
}

export function read(files, options) {
  return readFolder(folderOf(files), options)
}

/** With a window so wide that only headings and pages cut. */
export function sectionsOf(document) {
  return chunkDocument(document, {
    tokenizer: { count: (text) => text.split(/\s+/).length },
    tokensMax: 1000,
  })
}

export async function readSections(name, content) {
  const { documents, refused } = await read({ [name]: content })
  if (documents.length !== 1) throw new Error(`${name} is not one document: ${refused}`)
  return { ...documents[0], sections: sectionsOf(documents[0]) }
}

/** All of a file's text, as it is chunked. */
export async function readText(name, content) {
  return (await readSections(name, content)).sections.map(({ text }) => text).join('\n\n')
}
