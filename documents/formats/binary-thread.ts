import { messageOf } from '../../shared/base/errors.ts'
import type { Extracted } from './extracted.ts'

export interface BinaryTask {
  format: 'pdf' | 'docx'
  bytes: Uint8Array
}

export type BinaryResult = { document: Extracted } | { reason: string }

export default async function extractBinary({ format, bytes }: BinaryTask): Promise<BinaryResult> {
  try {
    const extract =
      format === 'pdf' ? (await import('./pdf.ts')).extractPdf : (await import('./docx.ts')).extractDocx
    return { document: await extract(bytes) }
  } catch (error) {
    return { reason: messageOf(error) }
  }
}
