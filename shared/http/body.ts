import { concatBytes } from '../base/bytes.ts'
import { NearsideError } from '../base/errors.ts'

/**
 * Reads a body, and stops as soon as it is known to pass the limit called `limitName`. `onArrival` is told the
 * size of each piece, and may throw.
 */
export async function readBody(
  request: Request,
  bytesMax: number,
  limitName: string,
  onArrival?: (bytes: number) => void,
): Promise<Uint8Array> {
  const tooLarge = (): NearsideError =>
    new NearsideError('too_large', `The body is over ${bytesMax} bytes (${limitName}); send less at once.`)
  const declared = request.headers.get('content-length')
  if (Number(declared) > bytesMax) throw tooLarge()
  try {
    if (declared !== null && onArrival === undefined) return new Uint8Array(await request.arrayBuffer())
    const pieces: Uint8Array[] = []
    let length = 0
    for await (const piece of request.body?.values({ preventCancel: true }) ?? []) {
      length += piece.length
      if (length > bytesMax) throw tooLarge()
      onArrival?.(piece.length)
      pieces.push(piece)
    }
    return concatBytes(pieces)
  } catch (cause) {
    if (cause instanceof NearsideError) throw cause
    // A client that hangs up is no fault of the server's, to be logged as one.
    throw new NearsideError('invalid_request', 'The body was cut off; send the request again.', { cause })
  }
}
