/**
 * An uploaded file is one document with the file's id or, for a table, one for each row. A table leaves a delete
 * under the file's own id. That holds its version, and says that its rows must be looked for.
 */

import { NearsideError } from '../../shared/base/errors.ts'
import type { Change, FileResponse, Patch, PatchFields, Version } from '../../shared/wire/changes.ts'
import { encodeTenant } from '../../shared/wire/subjects.ts'
import { awaitEarlierWrites, writeInBatches } from '../changes/submit.ts'
import type { IngestContext } from '../context.ts'
import { allowsRegion, type Head, uploadSource } from '../stores/heads.ts'
import type { Upload } from './upload.ts'
import type { ReadFile } from './upload-reader.ts'

function allowedOf(head: Head, regions: string[] | undefined): string[] | undefined {
  return regions?.filter((region) => allowsRegion(head.regions, region))
}

/** An earlier row that an upload leaves in place must still obey that upload's ACL and regions. */
function restricted(head: Head, { metadata, regions: named }: Upload['fields']): (Change | Patch)[] {
  const regions = allowedOf(head, named)
  if (regions?.length === 0) return [{ op: 'delete', id: head.id }]
  return metadata || regions ? [{ op: 'patch', id: head.id, metadata, regions }] : []
}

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
    const { upserts, hasRows, warnings } = file
    const { version } = fields
    if (!hasRows && !this.#mayHaveRows(await this.#head()))
      return { ...(await this.#write(upserts)), warnings }
    return this.#withDocuments(version, async (stored) => {
      // A new row must go no further than those beside it.
      const limits = stored.map(({ regions }) => regions)
      const regions =
        limits.length > 0 && !limits.includes(null)
          ? [...new Set(limits.flatMap((each) => each ?? []))]
          : undefined
      const gone = new Map(stored.map((head) => [head.id, head]))
      const writes = upserts.map((upsert) =>
        gone.delete(upsert.id) ? upsert : { ...upsert, regions: upsert.regions ?? regions },
      )
      gone.delete(this.#id)
      if (
        [...gone.values()].some((head) => version !== undefined && String(head.version) === String(version))
      ) {
        const detail = `"version" ${version} is already stored, with other rows; send a higher one.`
        throw new NearsideError('version_conflict', detail)
      }
      const deletes = [...gone.keys()].map((id): Change => ({ op: 'delete', id, version }))
      // An uploaded document under the file's id hides its rows from the next upload, so they go first.
      if (!hasRows) return { ...(await this.#write([...deletes, ...writes])), warnings }

      await this.#markAsTable(version)
      const written = await this.#write(writes)
      const results = [...written.results, ...file.refused]
      const rejected = new Set(results.flatMap(({ id, status }) => (status === 'rejected' ? [id] : [])))
      if (rejected.size === 0) {
        const deleted = deletes.length > 0 ? await this.#write(deletes) : { ...written, results: [] }
        return { results: [...results, ...deleted.results], writeToken: deleted.writeToken, warnings }
      }
      const kept = stored.filter(({ id }) => gone.has(id) || rejected.has(id))
      const { writeToken } = await this.#write(kept.flatMap((head) => restricted(head, fields)))
      const notice = `${gone.size} earlier rows were kept, since a rejected row may be one of them`
      return { results, writeToken, warnings: gone.size > 0 ? [...warnings, notice] : warnings }
    })
  }

  patch(fields: PatchFields): Promise<FileResponse> {
    return this.#withDocuments(fields.version, async (stored) => {
      if (stored.length === 0) throw new NearsideError('not_found', 'The tenant has no file with this id.')
      // Rows whose regions differ have limits of their own, which the file's may narrow but not widen.
      const haveOwnLimits = stored.some(({ regions }) => String(regions) !== String(stored[0].regions))
      const patches = stored.map((head): Patch => {
        const regions = haveOwnLimits ? allowedOf(head, fields.regions) : fields.regions
        if (regions?.length !== 0) return { ...fields, regions, op: 'patch', id: head.id }
        const detail = `"${head.id}" is confined to ${head.regions?.join(', ')}; upload the file again to move it.`
        throw new NearsideError('invalid_request', detail)
      })
      if (fields.version !== undefined && stored[0].id !== this.#id) await this.#markAsTable(fields.version)
      return this.#write(patches)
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

  #mayHaveRows(own: Head | undefined): boolean {
    return own !== undefined && own.document?.source !== uploadSource(this.#id)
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
      for await (const { value } of this.#mayHaveRows(own) ? heads.each(this.#tenant) : [])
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
