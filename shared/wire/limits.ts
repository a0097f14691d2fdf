import { z } from 'zod'

const KIB = 1024
const MIB = 1024 * KIB
const limit = (fallback: number) => z.int().positive().default(fallback)

/** Past one of these, a request is refused at once with the limit's name. */
export const limitsSchema = z.strictObject({
  queryCharsMax: limit(8000),
  edgeBodyBytesMax: limit(256 * KIB),
  topKMax: limit(100),
  filterDepthMax: limit(8),
  filterValuesMax: limit(1000),
  documentBytesMax: limit(8 * MIB),
  metadataBytesMax: limit(16 * KIB),
  idBytesMax: limit(512),
  batchChangesMax: limit(1000),
  batchBytesMax: limit(32 * MIB),
})

export type Limits = z.output<typeof limitsSchema>

export const DEFAULT_LIMITS: Limits = limitsSchema.parse({})

/** Fixed, because a tenant's encoded name must fit in a NATS subject. */
export const TENANT_BYTES_MAX = 64
