/**
 * An uploaded file is one document with the file's id or, for a table, one for each row. A table leaves a delete
 * under the file's own id. That holds its version, and says that its rows must be looked for.
 */

import { NearsideError } from '../../shared/base/errors.ts'
import type { Change, FileResponse, Patch, PatchFields, Version } from '../../shared/wire/changes.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { awaitEarlierWrites, writeInBatches } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import type { Head } from '../stores/heads.ts'
import type { Upload } from './upload.ts'
import { type ReadFile, uploadSource } from './upload-reader.ts'

export class StoredFile {
  readonly #context: IngestContext
  readonly #tenant: string
  readonly #id: string

  constructor(context: IngestContext, tenant: string, id: string) {
    this.#context = context
    this.#tenant = tenant
    this.#id = id
  }

  async replace({ fields }: Upload, file: ReadFile): Promise<FileResponse> {
    const { upserts, refused, hasRows, warnings } = file
    const { version } = fields
    if (!hasRows && !(await this.#mayHaveRows())) return { ...(await this.#write(upserts)), warnings }
    return this.#withDocuments(version, async (stored) => {
      // A new row must go no further than those beside it.
      const limits = stored.map(({ regions }) => regions)
      const regions =
        limits.length > 0 && !limits.includes(null)
          ? [...new Set(limits.flatMap((each) => each ?? []))]
          : undefined
      const gone = new Set(stored.map(({ id }) => id))
      const writes = upserts.map((upsert) =>
        gone.delete(upsert.id) ? upsert : { ...upsert, regions: upsert.regions ?? regions },
      )
      gone.delete(this.#id)
      const keepsRows = refused.length > 0 && gone.size > 0
      const deletes = keepsRows ? [] : [...gone].map((id): Change => ({ op: 'delete', id, version }))
      if (hasRows) await this.#markAsTable(version)
      // A document under the file's id hides its rows from the next upload, so they go first.
      const { results, writeToken } = await this.#write(
        hasRows ? [...writes, ...deletes] : [...deletes, ...writes],
      )
      const kept = keepsRows
        ? [`${gone.size} earlier rows were kept, since a rejected row may be one of them`]
        : []
      return { results: [...results, ...refused], writeToken, warnings: [...warnings, ...kept] }
    })
  }

  patch(fields: PatchFields): Promise<FileResponse> {
    return this.#withDocuments(fields.version, (stored) => {
      if (stored.length === 0) throw new NearsideError('not_found', 'The tenant has no file with this id.')
      return this.#write(stored.map(({ id }) => ({ ...fields, op: 'patch', id })))
    })
  }

  delete(version: Version | undefined): Promise<FileResponse> {
    return this.#withDocuments(version, (stored) => {
      const ids = new Set([...stored.map(({ id }) => id), this.#id])
      return this.#write([...ids].map((id) => ({ op: 'delete', id, version })))
    })
  }

  async #head(): Promise<Head | undefined> {
    return (await this.#context.core.heads.get(this.#tenant, this.#id))?.value
  }

  async #mayHaveRows(): Promise<boolean> {
    return (await this.#head())?.document === null
  }

  async #markAsTable(version: Version | undefined): Promise<void> {
    const [{ status, error }] = (await this.#write([{ op: 'delete', id: this.#id, version }])).results
    if (status === 'rejected') throw new NearsideError('version_conflict', error?.detail ?? status)
    if (status === 'accepted') await awaitEarlierWrites(this.#context, this.#tenant)
  }

  /** Runs `change` with the file's documents as they are once earlier writes are applied, and alone among uploads. */
  async #withDocuments(
    version: Version | undefined,
    change: (stored: Head[]) => Promise<FileResponse>,
  ): Promise<FileResponse> {
    const { heads, leases } = this.#context.core
    const lease = await leases.claim(`files.${encodeTenant(this.#tenant)}`)
    if (lease === null)
      throw new NearsideError('overloaded', "Another of this tenant's files is being written; try again.")
    try {
      const writeToken = await awaitEarlierWrites(this.#context, this.#tenant)
      const own = await this.#head()
      if (version !== undefined && BigInt(own?.version ?? version) > BigInt(version))
        return { results: [{ id: this.#id, status: 'stale' }], writeToken }
      const stored = own?.document ? [own] : []
      for await (const { value } of own?.document === null ? heads.each(this.#tenant) : [])
        if (value.document?.source === uploadSource(this.#id)) stored.push(value)
      return await change(stored)
    } finally {
      lease.release()
    }
  }

  #write(changes: (Change | Patch)[]): Promise<FileResponse> {
    return writeInBatches(this.#context, this.#tenant, { changes })
  }
}
