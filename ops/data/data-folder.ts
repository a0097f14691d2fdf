import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { z } from 'zod'
import { createJsonFile, readJsonFile } from '../../node/system/json-file.ts'
import { NearsideError } from '../../shared/base/errors.ts'

const FORMAT = 1

/** The `--data` folder: keys, NATS's store, each edge's storage, and the running stack's addresses. */
export class DataFolder {
  readonly root: string

  constructor(root: string) {
    this.root = resolve(root)
    const format = readJsonFile(this.path('format.json'), z.object({ format: z.int() }))?.format ?? FORMAT
    if (format > FORMAT) {
      const detail = `${this.root} has format ${format}, and this release reads ${FORMAT}; upgrade Nearside.`
      throw new NearsideError('unsupported_format', detail)
    }
  }

  path(...segments: string[]): string {
    return join(this.root, ...segments)
  }

  create(): this {
    if (existsSync(this.path('format.json'))) return this
    mkdirSync(this.root, { recursive: true, mode: 0o700 })
    // Keys must not reach a repository, but a folder that holds other things is not ours to hide.
    if (readdirSync(this.root).length === 0) writeFileSync(this.path('.gitignore'), '*\n')
    createJsonFile(this.path('format.json'), { format: FORMAT })
    return this
  }
}
