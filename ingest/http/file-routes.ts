import { NearsideError } from '../../shared/base/errors.ts'
import { type FileResponse, fileResponseSchema, patchFieldsSchema } from '../../shared/wire/changes.ts'
import { fileQuerySchema } from '../../shared/wire/files.ts'
import { parseWith } from '../../shared/wire/parse.ts'
import { patchFieldsOf } from '../changes/patch.ts'
import { validateChange } from '../changes/validate.ts'
import { requireRegions } from '../documents.ts'
import { StoredFile } from '../files/stored-file.ts'
import { uploadOf } from '../files/upload.ts'
import type { UploadReader } from '../files/upload-reader.ts'
import type { IngestCall, IngestRoute } from './route.ts'

const PATH = '/v1/files/{id}'

const deleteQuerySchema = fileQuerySchema.pick({ id: true, version: true })

export function fileRoutes(reader: UploadReader): IngestRoute[] {
  async function change(
    { context, request, tenant, id }: IngestCall,
    use: (file: StoredFile) => Promise<FileResponse>,
  ): Promise<Response> {
    if (request.headers.has('if-match') || request.headers.has('if-none-match'))
      throw new NearsideError('invalid_request', 'A file has no ETag; order its writes with "version".')
    validateChange({ op: 'delete', id }, context.settings.limits)
    const { warnings, ...body } = await reader.inTurn(tenant, () => use(new StoredFile(context, tenant, id)))
    const status = body.results.some((result) => result.status === 'accepted') ? 202 : 200
    return Response.json({ ...body, ...(warnings?.length && { warnings }) }, { status })
  }

  const common = { path: PATH, scope: 'write', response: fileResponseSchema } as const
  return [
    {
      ...common,
      method: 'put',
      summary: 'Upload a file, in place of any earlier one with this id',
      query: fileQuerySchema,
      request: 'bytes',
      async handle(call) {
        const { context, request, tenant, id } = call
        const { limits } = context.settings
        const upload = uploadOf(id, request, limits)
        await requireRegions(context.core, tenant, upload.fields.regions)
        return call.withBytes((bytes) =>
          change(call, async (file) =>
            file.replace(upload, await reader.read(upload, bytes, limits, request.signal)),
          ),
        )
      },
    },
    {
      ...common,
      method: 'patch',
      summary: "Change the metadata, regions or url of all of a file's documents",
      request: patchFieldsSchema,
      handle: (call) =>
        call.withJson(async (json) => {
          const fields = patchFieldsOf(json)
          await requireRegions(call.context.core, call.tenant, fields.regions)
          return change(call, (file) => file.patch(fields))
        }),
    },
    {
      ...common,
      method: 'delete',
      summary: "Delete all of a file's documents",
      query: deleteQuerySchema,
      handle: (call) => change(call, (file) => file.delete(parseWith(deleteQuerySchema, call.query).version)),
    },
  ]
}
