import { z } from 'zod'
import { positiveInt } from '../base/positive.ts'

const KIB = 1024
const MIB = 1024 * KIB

/** Past one of these, a request is refused at once with the limit's name. */
export const limitsSchema = z.strictObject({
  queryCharsMax: positiveInt(8000),
  edgeBodyBytesMax: positiveInt(256 * KIB),
  topKMax: positiveInt(100),
  filterDepthMax: positiveInt(8),
  filterValuesMax: positiveInt(1000),
  documentBytesMax: positiveInt(8 * MIB),
  metadataBytesMax: positiveInt(16 * KIB),
  idBytesMax: positiveInt(512),
  batchChangesMax: positiveInt(1000),
  batchBytesMax: positiveInt(32 * MIB),
})

export type Limits = z.output<typeof limitsSchema>

export const DEFAULT_LIMITS: Limits = limitsSchema.parse({})

/** Fixed, because a tenant's encoded name must fit in a NATS subject. */
export const TENANT_BYTES_MAX = 64
