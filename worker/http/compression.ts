/** A smaller body fits one packet anyway. */
const COMPRESSED_BYTES_MIN = 1200

/** A reply, by default of JSON, gzipped for a client that takes it. Cloudflare does that itself, and better; plain workerd does not. */
export function compressedReply(
  request: Request,
  body: string,
  headers: Record<string, string> = {},
): Response {
  const takesGzip = /\bgzip\b(?!\s*;\s*q=0(?:\.0*)?\s*(?:,|$))/i.test(
    request.headers.get('accept-encoding') ?? '',
  )
  const compresses = takesGzip && body.length >= COMPRESSED_BYTES_MIN && request.cf?.colo === undefined
  // The runtime encodes the body as this header says.
  const encoding = compresses ? { 'content-encoding': 'gzip' } : undefined
  return new Response(body, {
    headers: { 'content-type': 'application/json', vary: 'Accept-Encoding', ...encoding, ...headers },
  })
}
